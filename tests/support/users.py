"""Runs the product as other users: numbers with no account, which only root can become."""

import contextlib
import os
import shutil
import stat
import tempfile
from pathlib import Path

from members import TEAM, Member, need

ALICE, BOB, OUTSIDER, LAB = (3_000_000 + 4 * os.getpid() + i for i in range(4))
LASTING = stat.S_ISVTX


class Node:
    """A copy of the build that anyone can run, and a place where anyone can make a folder."""

    def __init__(self, gpu, root):
        self.gpu, self.root, self.shared = gpu, root, root / "shared"
        self.shim = root / "libbsguard.so"
        root.chmod(0o1777)
        drivers = ["sim/libcuda.so.1", "sim/libnvidia-ml.so.1"] * gpu.simulated
        for name in ("bsguard", "libbsguard.so", "tests/member", *drivers):
            Path(shutil.copy(gpu.build / name, root)).chmod(0o755)

    @classmethod
    @contextlib.contextmanager
    def made(cls, gpu):
        become = ["setpriv", f"--reuid={ALICE}", f"--regid={LAB}", "--clear-groups", "true"]
        need(*become, reason="only root can become another user")
        with tempfile.TemporaryDirectory(prefix="bsguard-users-", dir="/var/tmp") as root:
            yield cls(gpu, Path(root))
            gpu.close()
        for user in (ALICE, BOB, OUTSIDER):
            for folder in default_folders(user):
                if folder.is_symlink():
                    folder.unlink()
                shutil.rmtree(folder, ignore_errors=True)

    def cards(self, count, memory_bytes):
        """The settings for simulated cards that every user shares."""
        (self.root / "cards").touch()
        (self.root / "cards").chmod(0o666)
        return {"BSSIM_DIR": self.root, "BSSIM_COUNT": count, "BSSIM_MEMORY": memory_bytes}

    def start(self, user, program, *args, **env):
        found = {"BSGUARD_DIR": None, "LD_LIBRARY_PATH": self.root, **env}
        groups = [] if user in (OUTSIDER, 0) else [LAB]
        who = dict(user=user, group=user, extra_groups=groups, umask=0o077, cwd=self.root)
        return self.gpu.start(self.root / program, *args, env=self.gpu.base_env(**found), **who)

    def bsguard(self, user, *args, **env):
        return self.gpu.finish(self.start(user, "bsguard", *args, **env))

    def attach(self, process, start=True):
        return Member.__new__(Member).attach(self.gpu, process, start)

    def member(self, user, start=True, **env):
        return self.attach(self.start(user, "member", **{"LD_PRELOAD": self.shim, **env}), start)

    def share(self, user=ALICE):
        flags = ["--dir", self.shared, "--share", LAB]
        result = self.bsguard(user, "quota", "set", "team", "1G", *flags)
        assert result.returncode == 0, result.stderr
        return {"BSGUARD_DIR": self.shared, **TEAM}


def default_folders(user):
    return [Path(f"{parent}/bsguard-{user}") for parent in ("/var/tmp", "/dev/shm")]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)
