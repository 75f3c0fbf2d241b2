"""Real trackers and clients, against a mock on loopback: they upload only with --uploads."""

import sys

import pytest
from finding import in_own_network
from private import PROGRAMS

TRACKERS = ["wandb", "mlflow", "comet_ml", "neptune", "clearml", "swanlab", "trackio"]
CLIENTS = ["hub", "boto3", "fsspec"]


def requests_of(home, *args, **env):
    command = [sys.executable, PROGRAMS / "mock_services.py", home.gpu.build / "bsguard", *args]
    result = in_own_network(home.gpu, *command, HOME=home.home, TMPDIR=home.scratch, **env)
    return result, [
        line for line in result.stdout.splitlines() if line.startswith(("READ", "WRITE"))
    ]


@pytest.mark.parametrize("tool", TRACKERS + CLIENTS)
def test_nothing_is_uploaded_and_the_program_goes_on(home, trackers_python, tool):
    program = ["--", trackers_python, PROGRAMS / "uploaders.py", tool]
    result, seen = requests_of(home, "run", "--sim", "1G", *program)
    assert result.returncode == 0, result.stdout + result.stderr
    assert not [line for line in seen if line.startswith("WRITE")]
    assert tool in TRACKERS or any(line.startswith("READ GET") for line in seen)

    # The mock is no real tracker, so one that tries to sign in has shown enough.
    first = "any" if tool in TRACKERS else "write"
    result, seen = requests_of(
        home, "run", "--sim", "1G", "--uploads", *program, STOP_AT_WRITE=first
    )
    assert seen and (tool in TRACKERS or seen[-1].startswith("WRITE")), result.stderr


@pytest.mark.parametrize("flags", [[], ["--write-through", "/"], ["--launcher", "env"]], ids=str)
def test_trials_upload_nothing_whatever_their_script_sets(home, trackers_python, flags):
    trainee = home.gpu.program("trainee")
    line = f'cd "$1"; PYTHONPATH=. "$2" "$3" hub && exec {trainee} batch=$0 steps=2'
    program = ["sh", "-c", line, "{batch}", "{tmp}", trackers_python, PROGRAMS / "uploaders.py"]
    sizes = ["--sim", "1G", "--max-batch", 1, "--confirm-steps", 0]
    result, seen = requests_of(home, "find", *sizes, *flags, "--", *program)
    assert result.returncode == 0 and seen, result.stderr
    assert not [line for line in seen if line.startswith("WRITE")]


@pytest.mark.parametrize("command", ["find", "sweep", "torture", "run"])
def test_the_tables_variables_beat_inherited_ones_unless_uploads_are_wanted(home, command):
    seen = home.gpu.ledgers / "seen"
    line = f"echo $WANDB_MODE $DVC_STUDIO_OFFLINE ${{MLFLOW_RUN_ID-none}} >{seen}"
    line += "; exec $0 batch=1 steps=2"
    program = ["--", "sh", "-c", line, home.gpu.program("trainee"), "{batch}"]
    sizes = ["--max-batch", 1] * (command in ("find", "sweep"))
    for flags, expected in ([], "disabled true none\n"), (["--uploads"], "online 7\n"):
        home.bsguard(
            command, "--sim", "1G", *sizes, *flags, *program, WANDB_MODE="online", MLFLOW_RUN_ID=7
        )
        assert seen.read_text() == expected
