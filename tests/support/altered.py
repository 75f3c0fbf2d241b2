"""Copies of installed libraries with one change, so that a program can run on either."""

import os
import shutil
import subprocess
from pathlib import Path


def altered_library(python, folder, file, old, new):
    """Returns what to put on PYTHONPATH. `file` is a path below site-packages."""
    ask = [python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    installed = Path(subprocess.check_output(ask, text=True).strip())
    source = (installed / file).read_text()
    assert source.count(old) == 1, f"{file} is not the release that this change was made for"
    # Under this name, a warm start imports the copy once, as it would the original.
    copies, library = folder / "site-packages", Path(file).parts[0]
    shutil.copytree(installed / library, copies / library, copy_function=os.symlink)
    (copies / file).unlink()
    (copies / file).write_text(source.replace(old, new))
    return copies
