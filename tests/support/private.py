"""Runs programs under private writes, in a folder of the user's that must not change."""

import contextlib
import json
import shutil
import subprocess
import sys
import textwrap

import pytest
from harness import ROOT
from trees import snapshot

PROGRAMS = ROOT / "tests/writes/programs"
# A trial of tests/support/loop.py's, for the end of a script.
TRAIN = """
import sys
from loop import Loop
loop = Loop(int(sys.argv[1]))
loop.start()
loop.train()
"""


class Home:
    """`work` is the working folder, and `home` and `scratch` are HOME and TMPDIR."""

    def __init__(self, gpu):
        self.gpu = gpu
        self.work, self.home, self.scratch = (gpu.folder / name for name in ("work", "home", "tmp"))
        for folder in self.work, self.home, self.scratch:
            folder.mkdir()

    def write(self, name, *parts):
        path = self.work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join(map(textwrap.dedent, parts)))
        return path

    def env(self, **extra):
        own = dict(HOME=self.home, TMPDIR=self.scratch, PYTHONPATH=ROOT / "tests/support")
        own.update(TEST_PACING=self.gpu.program("pacing.so"), BSSIM_CONTEXT=0)
        own.update(dict.fromkeys(["XDG_CACHE_HOME", "HF_HOME", "TORCH_HOME"]))
        return self.gpu.base_env(**{**own, **extra})

    def start(self, *args, **env):
        return self.gpu.start(self.gpu.build / "bsguard", *args, env=self.env(**env), cwd=self.work)

    def bsguard(self, *args, code=0, **env):
        result = self.gpu.finish(self.start(*args, **env))
        assert result.returncode == code, result.stdout + result.stderr
        return result

    @contextlib.contextmanager
    def unchanged(self):
        before = snapshot(self.work)
        yield
        assert snapshot(self.work) == before

    def simulate(self, *argv, flags=(), **options):
        with self.unchanged():
            return self.bsguard("run", "--sim", "1G", *flags, "--", *argv, **options)

    def python(self, source, python=sys.executable, **options):
        return self.simulate(python, "-c", textwrap.dedent(source), **options)

    def find(self, *flags, script="train.py", **options):
        """What --json gives for a script that ends with TRAIN."""
        command = ["--", sys.executable, script, "{batch}"]
        flags = ["--sim", "64M", "--headroom", 0, "--confirm-steps", 20, "--json", "-", *flags]
        result = self.bsguard("find", *flags, *command, **options)
        return {**json.loads(result.stdout), "stderr": result.stderr}

    def leftovers(self):
        """But for searches' own folders, which stay."""
        found = [*self.scratch.iterdir(), *self.gpu.ledgers.glob("bsguard-*")]
        return [
            path for path in found if not path.name.startswith(("bsguard-find", "bsguard-sweep"))
        ]


def compile_c(folder, source, *flags):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    program = folder / "compiled"
    subprocess.run(
        ["cc", "-x", "c", "-", "-o", program, *flags], input=source, text=True, check=True
    )
    return program
