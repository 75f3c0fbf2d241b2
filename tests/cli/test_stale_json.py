"""An earlier run's answer never stays in the --json file to be taken for this run's."""

import json

import pytest
from harness import wait_until

OLD = '{"batch": 8}'


@pytest.fixture
def answer(gpu):
    path = gpu.folder / "r.json"
    path.write_text(OLD)
    return path


@pytest.mark.parametrize(
    "line, words",
    [
        *[
            (f"{command} --nonsense --json r.json", "--nonsense")
            for command in [
                "run",
                "find",
                "torture",
                "doctor",
                "estimate",
                "report",
                "top",
                "quota",
            ]
        ],
        ("find --limit 8X --json r.json -- true", "--limit"),
        ("find --limit 8X --json=r.json true", "--limit"),
        ("find --limit 8X --js r.json -- true", "--limit"),
        ("find --json other.json --limit 8X --json r.json -- true", "--limit"),
        ("find --limit --json r.json -- true", "--limit"),
        ("find --json r.json --limit", "requires an argument"),
        ("find --json r.json --nonsense -- true", "--nonsense"),
        ("find --gaol fastest --json r.json -- true", "--gaol"),
        ("find --limt 8G --json r.json true", "--limt"),
        ("find --m 8 --json r.json -- true", "ambiguous"),
        ("find -x --json r.json -- true", "invalid option"),
        ("fnd --json r.json -- true", "did you mean"),
        ("quota set team -5G --json r.json", "-5G"),
        ("report no-such-trace --nonsense --json r.json", "--nonsense"),
    ],
)
def test_a_usage_error_replaces_it(gpu, answer, line, words):
    result = gpu.bsguard(*line.split())
    document = json.loads(answer.read_text())
    assert result.returncode == 125 and "batch" not in document
    assert words in document["error"] and result.stderr.count(document["error"]) == 1


@pytest.mark.parametrize(
    "line",
    [
        "run --limit 8X -- true --json r.json",
        "run --limit 8X true --json r.json",
        "run --limit -- true --json r.json",
        "run --nonsense true --json r.json",
        "run --nonsense true --json r.json -- more",
        "run --nonsense ./missing --json r.json",
        "run --nonsense=1 ./missing --json r.json -- more",
        "run true --json r.json",
        "find --json r.json --help",
        "find --help --json r.json",
        "find --json r.json --version",
    ],
)
def test_the_programs_own_flag_and_help_leave_the_file_alone(gpu, answer, line):
    gpu.bsguard(*line.split())
    assert answer.read_text() == OLD


def test_a_usage_error_reaches_standard_output(gpu):
    result = gpu.bsguard("find", "--nonsense", "--json", "-")
    assert "--nonsense" in json.loads(result.stdout)["error"]


@pytest.mark.parametrize("command", ["find", "torture"])
def test_a_command_that_is_killed_leaves_an_error(gpu, answer, command):
    program = ["sh", "-c", "touch started; exec sleep 600", "{batch}"]
    argv = [gpu.build / "bsguard", command, *gpu.sim_flags(), "--json", answer, "--", *program]
    process = gpu.start(*argv, env=gpu.base_env(TMPDIR=gpu.folder))
    wait_until((gpu.folder / "started").exists)
    process.kill()
    process.wait()
    assert "no result" in json.loads(answer.read_text())["error"]


def test_a_command_that_finishes_leaves_its_result(gpu, answer):
    gpu.bsguard("run", "--json", answer, "true")
    document = json.loads(answer.read_text())
    assert document["exit_code"] == 0 and "error" not in document
