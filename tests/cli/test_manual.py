"""The manual, the man pages and the completion agree with what the command takes and writes."""

import json
import re
import shlex
import subprocess
from collections import Counter

import pytest
from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

COMMANDS = ["run", "find", "sweep", "estimate", "quota", "top", "torture", "report", "doctor"]


def flags_in_help(gpu, command):
    shown = gpu.bsguard(command, "--help").stdout
    return set(re.findall(r"^ {2}(?:-., | {4})(--[a-z0-9-]+)", shown, re.M))


def complete(build, *words):
    line = shlex.join([str(build / "bsguard"), *words])
    script = f'source "$0"; COMP_WORDS=({line}); COMP_CWORD={len(words)}; _bsguard'
    script += '; echo "${COMPREPLY[@]}"'
    output = subprocess.check_output(["bash", "-c", script, build / "completion.bash"], text=True)
    return set(output.split())


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_in_help_is_in_the_man_page_and_completes(gpu, build, command):
    flags = flags_in_help(gpu, command) - {"--help", "--usage", "--version"}
    assert "--json" in flags
    page = (build / f"man/bsguard-{command}.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"^\.B \\&(--\S+)", page, re.M)) == flags
    assert ".SH EXAMPLES" in page
    assert complete(build, command, "--") == flags | {"--help"}


def test_the_overview_names_the_commands_and_only_public_settings(build):
    page = (build / "man/bsguard.1").read_text()
    assert all(f"bsguard\\-{command} (1)" in page for command in COMMANDS)
    assert "BSGUARD_LIMIT=SIZE" in page and "BSGUARD_WITHIN" not in page


def test_completion_follows_the_place_in_the_line(build):
    assert complete(build, "") == set(COMMANDS)
    assert complete(build, "quota", "") == {"set", "default", "list", "remove"}
    assert "h100-80g" in complete(build, "find", "--sim", "h")
    assert "h100-80g" in complete(build, "find", "--sim", "=", "h")
    assert complete(build, "run", "--limit", "") == set()
    assert "mkdir" in complete(build, "run", "--", "mkd")
    assert complete(build, "run", "--", "./train", "--li") == set()


def sections(name):
    """Each heading of a page, with the text under it."""
    return re.findall(r"^#+ ([^\n]*)(.*?)(?=^#|\Z)", (ROOT / name).read_text(), re.S | re.M)


def rows(text):
    """Each table row's first cell, which is what it defines, and the rest of it."""
    return re.findall(r"^\| (.*?) \| (.*)", text, re.M)


def defined(pattern):
    """How often the whole manual defines each name of that form."""
    cells = [first for page in PAGES for first, _ in rows(page.read_text())]
    return Counter(name for cell in cells for name in re.findall(pattern, cell))


def names(text):
    return re.findall(r"`([\w-]+)(?:\[\])?`", text)


def test_the_manual_is_short():
    assert len(PAGES) - 1 <= 16
    assert sum(len(page.read_text().split()) for page in PAGES) <= 21_000


def test_links_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("tests/*/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]
                assert anchor in slugs, (page.name, anchor)
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])


def test_every_flag_is_defined_once_and_for_its_commands(gpu):
    documented = {command: set() for command in COMMANDS}
    for heading, text in sections("docs/reference.md"):
        for first, rest in rows(text):
            others = re.search(r"Also for ((?:`\w+`(?:, | and )?)+)", rest)
            takers = COMMANDS if heading == "Every command" else names(heading)
            for command in takers + names(others[1] if others else ""):
                documented[command].update(re.findall(r"`(--[a-z-]+)", first))
    assert documented == {command: flags_in_help(gpu, command) for command in COMMANDS}
    assert defined(r"`(--[a-z-]+)") == Counter(set().union(*documented.values()))


def test_every_variable_is_defined_once(build):
    settings = re.findall(r"BSGUARD_[A-Z_]+", (build / "man/bsguard.1").read_text())
    sources = [*ROOT.glob("src/sim/**/*.c"), *ROOT.glob("python/**/*.py")]
    simulator = re.findall(r'"(BSSIM_[A-Z_]+)"', "".join(path.read_text() for path in sources))
    assert defined(r"`(BS(?:GUARD|SIM)_[A-Z_]+)") == Counter({*settings, *simulator})


def test_every_exit_code_is_defined_once(gpu):
    runs = [["run", "--", program] for program in ("true", "/dev/null", "./missing")]
    runs += [["estimate", "--card", "t4", "--params", "1T"], ["run", "--limit", "0", "--", "true"]]
    assert defined(r"^\d+$") == Counter(str(gpu.bsguard(*words).returncode) for words in runs)


def test_every_c_call_is_defined_once():
    calls = re.findall(r"^BSGUARD_FUNCTION (\w+)", (ROOT / "include/bsguard.h").read_text(), re.M)
    assert defined(r"`(bsguard_\w+)\(") == Counter(calls)


def keys_of(value):
    """Every key at any depth, but for those that are data: uses, verdicts and a sweep's names."""
    if isinstance(value, list):
        return set().union(*map(keys_of, value))
    if not isinstance(value, dict):
        return set()
    inner = [value[key] for key in value.keys() - {"uses", "needed_uses", "verdicts", "values"}]
    return value.keys() | keys_of(inner)


def print_top_beside_a_waiter(cuda, bsguard):
    import json
    import subprocess

    cuda.start().get("cuMemAlloc_v2", 10 << 30)
    waiter = subprocess.Popen([bsguard, "run", "--need", "10G", "--", "true"])
    shown = {"queue": []}
    while not shown["queue"]:
        assert waiter.poll() is None
        shown = json.loads(subprocess.check_output([bsguard, "top", "--json", "-"]))
    waiter.terminate()
    waiter.wait()
    print(json.dumps(shown))


def real_documents(gpu):
    """What each command writes, in enough cases to show the keys that are not always there."""
    mlp = [gpu.build / "workloads/mlp", "--layers", 1, "--steps", 14]
    search = ["--max-batch", 4, "--", *mlp, "--batch", "{batch}"]
    sim = ["--sim", "t4"]
    for words in [
        ["quota", "set", "team", "2G"],
        ["quota", "default", "1G"],
        ["run", *sim, "--group", "team", "--need", "1G", "--explain", "--", *mlp],
        ["run", *sim, "--trace", "trace", "--inject", "nth=3", "--", *mlp],
        ["report", "trace"],
        ["quota", "list"],
        ["top"],
        ["quota", "remove", "team"],
        ["find", *sim, *search],
        ["find", *sim, "--limit", "1M", *search],
        ["sweep", *sim, "--vary", "a=1", "--price", 1, *search],
        ["estimate", "--card", "t4", "--params", "8B"],
        ["torture", *sim, "--mode", "once", "--", *mlp],
        ["doctor", *sim],
    ]:
        yield words[0], gpu.bsguard_json(*words)[1]
    holder = gpu.script(print_top_beside_a_waiter, str(gpu.build / "bsguard"))
    result = gpu.bsguard("run", *sim, "--job", "a", "--", *holder)
    assert result.returncode == 0, result.stderr
    yield "top", json.loads(result.stdout)


@pytest.mark.sim_only("needs idle cards of known sizes")
def test_every_json_key_is_defined_once(gpu):
    text = {heading.strip("`"): text for heading, text in sections("docs/json.md")}
    borrows = {"sweep": "find", "quota": "top", "run": "report"}
    for command, document in real_documents(gpu):
        parts = [text["Every command"], text[command], text.get(borrows.get(command), "")]
        assert keys_of(document) - set(names("".join(parts))) == set(), command

    source = "".join(path.read_text() for path in ROOT.glob("src/cli/**/*.c"))
    for command in COMMANDS:
        table = rows(text["Every command"] + text[command])
        keys = Counter(name for first, _ in table for name in names(first))
        assert [key for key, count in keys.items() if count > 1 or f'"{key}"' not in source] == []


def test_the_run_counts_are_those_of_the_recorded_curves(build):
    page = (ROOT / "docs/evidence.md").read_text()
    searches, mean, _, baseline = re.findall(
        r"[\d.]+", dict(rows(page))["Batches, not used in tuning"]
    )
    curves = "bench/search/curves/fresh"
    table = subprocess.check_output([build / "bench/search-runs", curves], cwd=ROOT, text=True)
    (row,) = (line.split() for line in table.splitlines() if line.startswith(curves))
    assert [row[1], row[2], row[6]] == [searches, mean, baseline]
