"""Tells whether a folder has changed in any way."""

import hashlib
import os
import stat
from pathlib import Path


def snapshot(folder):
    """Every name with its bytes, and all that a write would change of its status."""
    found = {}
    for path in [Path(folder), *Path(folder).rglob("*")]:
        status = path.lstat()
        content = os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
        if stat.S_ISREG(status.st_mode):
            content = hashlib.sha256(path.read_bytes()).hexdigest()
        facts = (
            status.st_mode,
            status.st_ino,
            status.st_nlink,
            status.st_mtime_ns,
            status.st_ctime_ns,
        )
        found[str(path.relative_to(folder))] = content, *facts
    return found
