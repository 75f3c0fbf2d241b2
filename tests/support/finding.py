"""Runs `bsguard find` on tests/programs/trainee.c, which holds 8 MiB and 2 MiB a sample."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

EXACT = ["--limit", "64M", "--headroom", "0"]
EDGE = 28  # the largest batch within EXACT
TQDM = ["--step-regex", r"(\d+)/\d+ \["]
REGEX = ["--step-regex", r"step (\d+)"]


class Finder:
    """The simulator, if any, is reached through the environment, so that trials are timed."""

    def __init__(self, gpu, command="find"):
        self.gpu, self.command = gpu, command
        self.program = gpu.program("trainee")

    def trainee(self, *settings):
        return ["--", self.program, "batch={batch}", *settings]

    def timed(self, *settings):
        """A trainee whose steps take the simulated card exactly as long as they are meant to."""
        return self.trainee(*settings, *["clock=driven"] * self.gpu.simulated)

    def shell(self, script):
        """In `script`, $T is the trainee with its batch."""
        return ["--", "sh", "-c", f"T={shlex.quote(f'{self.program} batch={{batch}}')}; {script}"]

    def script(self, function, *args):
        """Each trial calls function(Loop(batch), *args)."""
        return ["--", *self.gpu.script(function, *args, module="loop", first="Loop({batch})")]

    def start(self, *args, **env):
        own = {"TMPDIR": self.gpu.folder, "TEST_PACING": self.gpu.program("pacing.so")}
        env = {**own, "BSSIM_CONTEXT": 0, **env}
        return self.gpu.start(
            self.gpu.build / "bsguard", self.command, *args, env=self.gpu.env(guarded=False, **env)
        )

    def run(self, *args, **env):
        return self.gpu.finish(self.start(*args, **env))

    def report(self, *args, code=0, **env):
        """What --json gives, with the messages added as "stderr"."""
        result = self.run("--json", "-", *args, **env)
        assert result.returncode == code, result.stderr
        return {**json.loads(result.stdout), "stderr": result.stderr}

    def fails(self, *args, code=125, **env):
        """The messages of a search that must end with no batch printed."""
        result = self.run(*args, **env)
        assert (result.returncode, result.stdout) == (code, ""), result.stderr
        return result.stderr


def only(batch):
    return ["--min-batch", batch, "--max-batch", batch, "--confirm-steps", 0]


def verdicts(report):
    return {trial["batch"]: trial["verdict"] for trial in report["trials"]}


def last_line(text):
    return text.splitlines()[-1]


def warned(report, words):
    return any(words in warning for warning in report["warnings"])


def risks(report):
    """Their messages by kind. Each must be among the warnings too."""
    found = {risk["kind"]: risk["message"] for risk in report["risks"]}
    assert set(found.values()) <= set(report["warnings"])
    return found


def processes_with(word):
    """The living processes that have `word` among their arguments."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if word.encode() in path.read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def in_own_network(gpu, *argv, **env):
    """Launchers listen on every interface, so they get a loopback of their own."""
    isolate = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"']
    env = gpu.env(guarded=False, **env)
    env["PATH"] += ":/usr/sbin:/sbin"
    if not shutil.which("unshare") or subprocess.run([*isolate, "sh", "true"], env=env).returncode:
        pytest.skip("needs a network namespace, made with unshare and ip")
    return gpu.finish(gpu.start(*isolate, "sh", *argv, env=env), timeout=3000)
