"""bsguard's own outputs replace nothing of the user's, and hold none of their secrets."""

import json
import os
import stat
import sys

import pytest
from private import TRAIN

SECRET = "s3cr3tvalue"


@pytest.mark.parametrize(
    "line",
    [
        "run --json ./train.sh",
        "run --json ./train.sh --epochs 3",
        "run --json train.sh -- true",
        "run --json config.json",
        "run --json config.json -- cat config.json",
        "run --json ./config.json -- cat --config=config.json",
        "estimate --json config.json",
        "find --sim 2G --json ./train.sh {batch}",
        "find --sim 2G --csv data.csv -- cat data.csv {batch}",
        "find --sim 2G --html train.sh -- true {batch}",
        "find --sim 2G --template config.json --json config.json -- cat {config}",
        "find --sim 2G --csv new --html new -- true {batch}",
        "sweep --sim 2G --csv train.sh -- true {batch}",
        "torture --junit ./train.sh",
        "torture --junit ./train.sh true",
        "report --folded train.sh trace",
        "top --prometheus train.sh",
    ],
)
def test_no_flag_writes_over_a_program_or_an_input(home, line):
    home.write("train.sh", "#!/bin/sh\necho training").chmod(0o755)
    home.write("config.json", '{"batch": 8, "note": "{batch}"}')
    home.write("data.csv", "a,b\n1,2")
    before = {path: path.read_bytes() for path in home.work.iterdir()}
    home.bsguard(*line.split(), code=125)
    assert {path: path.read_bytes() for path in home.work.iterdir()} == before


def test_earlier_outputs_are_replaced_whatever_their_names(home):
    trainee = ["--", home.gpu.program("trainee"), "steps=2", "batch=1"]
    for _ in range(2):
        home.bsguard(
            "find",
            "--sim",
            "64M",
            "--max-batch",
            2,
            "--json",
            "a",
            "--csv",
            "b",
            "--html",
            "c",
            *trainee,
            "batch={batch}",
        )
        home.bsguard("sweep", "--sim", "64M", "--json", "d", "--csv", "e", "--html", "f", *trainee)
        home.bsguard("torture", "--sim", "64M", "--junit", "g", *trainee)
        home.bsguard("run", "--sim", "64M", "--trace", "t", *trainee)
        home.bsguard("report", "t", "--html", "h", "--perfetto", "i", "--folded", "j")
        home.bsguard("top", "--prometheus", "k")
    assert all((home.work / name).stat().st_size for name in "abcdefghijk")


def public_files_with(home, secret):
    files = [path for path in home.gpu.folder.rglob("*") if path.is_file()]
    public = [path for path in files if path.stat().st_mode & (stat.S_IROTH | stat.S_IRGRP)]
    assert public
    return [path for path in public if secret.encode() in path.read_bytes()]


def test_secrets_reach_no_report_even_if_the_program_prints_them(home):
    says = "import os, sys; print('CUDA out of memory:', *sys.argv, os.getenv('PLAIN'), flush=True)"
    home.write("train.py", says, TRAIN.replace("train()", "train(2)"))
    program = [sys.executable, "train.py"]
    secret, given = ["--hub_token", SECRET], ["--env", f"PLAIN=other-{SECRET[::-1]}"]
    real_card = dict(LD_LIBRARY_PATH=home.gpu.build / "sim", BSSIM_MEMORY=4 << 20)
    find = ["find", "--output-dir", "out", "--json", "a.json", "--html", "a.html", "--csv", "a.csv"]
    results = [
        home.bsguard(*find, *given, "--", *program, "{batch}", *secret, code=1, **real_card),
        home.bsguard(
            "find",
            "--resume",
            "out",
            "--json",
            "b.json",
            "--",
            *program,
            "{batch}",
            *secret,
            code=125,
        ),
        home.bsguard(
            "find",
            "--resume",
            "out",
            "--json",
            "c.json",
            *given,
            "--",
            *program,
            "{batch}",
            code=125,
        ),
        home.bsguard(
            "sweep",
            "--sim",
            "64M",
            "--json",
            "d.json",
            "--html",
            "d.html",
            *given,
            "--",
            *program,
            1,
            *secret,
        ),
        home.bsguard(
            "torture",
            "--sim",
            "64M",
            "--json",
            "e.json",
            "--junit",
            "e.xml",
            "--",
            *program,
            1,
            *secret,
        ),
        home.bsguard("run", "--sim", "64M", "--trace", "t", "--", *program, 1, *secret),
        home.bsguard("report", "t", "--json", "f.json", "--html", "f.html", "--perfetto", "g.json"),
    ]
    for value in SECRET, SECRET[::-1]:
        assert not public_files_with(home, value)
        assert not any(value in result.stderr for result in results)
    assert SECRET in next(home.work.glob("out/001-*/output.log")).read_text()
    assert "--hub_token '***'" in json.loads((home.work / "a.json").read_text())["sim_command"]


def test_a_secret_variable_is_masked_where_a_shell_has_put_it_into_the_command(home):
    home.write("t.py", TRAIN.replace("train()", "train(2)"))
    flags = ["--sim", "64M", "--trace", "t", "--html", "a.html", "--max-batch", 1]
    home.bsguard("find", *flags, "--", sys.executable, "t.py", "{batch}", SECRET, MY_API_KEY=SECRET)
    assert list(home.work.glob("t/*/*.bsgtrace")) and not public_files_with(home, SECRET)


def shown(home, *words):
    """The command line that a trace holds."""
    home.bsguard(
        "run",
        "--sim",
        "64M",
        "--trace",
        "t",
        "--",
        "sh",
        "-c",
        'exec "$0" "$@"',
        sys.executable,
        home.write("t.py", TRAIN.replace("train()", "train(1)")).name,
        1,
        *words,
    )
    (process,) = json.loads(home.bsguard("report", "t", "--json", "-").stdout)["processes"]
    return process["command"].partition("t.py 1 ")[2]


@pytest.mark.parametrize(
    "words, expected",
    [
        (["--api-key=abc def", "--password", "1234"], "--api-key=*** --password ***"),
        (
            ["+wandb.apiKey=abcdef", "AWS_SECRET_ACCESS_KEY=abcdef"],
            "+wandb.apiKey=*** AWS_SECRET_ACCESS_KEY=***",
        ),
        (
            ["--db", "mysql://me:abcdef@host/x", "https://h/x?a=1&sig=abcdef&b=2"],
            "--db mysql://me:***@host/x https://h/x?a=1&sig=***&b=2",
        ),
        (
            ["-t", "hf_" + "aB3" * 11, "Authorization: Bearer abcdef"],
            "-t *** Authorization: Bearer ***",
        ),
        (
            ['{"token": "abcdef", "n": 1}', "x --token 'abc def' y"],
            """{"token": "***", "n": 1} x --token '***' y""",
        ),
        ("--tokenizer gpt2 --max_tokens 9 --pad_token pad --text-key body".split(), None),
        ("--use_auth_token True --max-token=512 --monkey see --token --lr 1".split(), None),
        ("hf_model_name_or_path=a git@host:x ssh://me@host".split(), None),
    ],
)
def test_which_words_are_secrets(home, words, expected):
    assert shown(home, *words) == (expected or " ".join(words))


@pytest.mark.parametrize(
    "how", ["env={'PLAIN': sys.argv[1][::-1]}", "flags=['--env', 'PLAIN=' + sys.argv[1][::-1]]"]
)
def test_ps_does_not_show_the_values_of_env(home, how):
    looks = f"""
    import os
    pid, secret = os.getpid(), os.environ["PLAIN"]
    assert secret[::-1] == "{SECRET[::-1]}"
    assert not any("BSGUARD_ENV" in name for name in os.environ)
    while b"search.py" not in (words := open(f"/proc/{{pid}}/cmdline", "rb").read()):
        assert secret.encode() not in words
        pid = int(open(f"/proc/{{pid}}/stat").read().rpartition(")")[2].split()[1])
    """
    home.write("train.py", looks, TRAIN)
    command = "[sys.executable, 'train.py', '{batch}']"
    find = f"bsguard.find({command}, sim='1G', max_batch=2, start='cold', {how})"
    search = home.write("search.py", f"import bsguard, sys\nprint({find}.batch)")
    path = os.pathsep.join([str(home.gpu.build / "python"), home.env()["PYTHONPATH"]])
    process = home.gpu.start(
        sys.executable, "-B", search, SECRET[::-1], env=home.env(PYTHONPATH=path), cwd=home.work
    )
    result = home.gpu.finish(process)
    assert result.stdout == "2\n", result.stderr


@pytest.mark.parametrize("has_own_code", [False, True])
def test_a_stub_gets_only_what_a_model_needs_and_nothing_becomes_more_readable(home, has_own_code):
    config = {"model_type": "llama", **({"auto_map": {}} if has_own_code else {})}
    home.write("model/config.json", json.dumps(config))
    needed = ["tokenizer.json", "tokenizer.model", "generation_config.json", "chat_template.jinja"]
    for name in *needed, "modeling.py", ".env", "token", "credentials.json", "notes.txt":
        home.write(f"model/{name}", SECRET).chmod(0o600)
    code = """
    import sys
    from bsguard import stub_model
    stub_model.build_on_meta, stub_model.saved_tensors = (lambda *_: None), (lambda _: {})
    sys.argv[1:] = ["model", "stub"]
    sys.exit(stub_model.main())
    """
    command = [sys.executable, "-B", home.write("make.py", code)]
    home.bsguard("run", "--", *command, PYTHONPATH=home.gpu.build / "python")
    copied = {path.name for path in (home.work / "stub").iterdir() if path.read_text() == SECRET}
    assert copied == {*needed, *["modeling.py"] * has_own_code}
    assert not public_files_with(home, SECRET)
