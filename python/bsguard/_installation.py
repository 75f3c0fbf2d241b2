"""Where the command is that came with this package."""

from pathlib import Path

# From the package's folder: after `pip install --target`, in a build, and under a prefix, whether
# in its site-packages or in its lib/bsguard/python.
_PLACES = ("../bin/bsguard", "../../bsguard", "../../../../bin/bsguard")


def command() -> Path:
    """The `bsguard` executable."""
    # An installer may link this file, or a folder above it, to a store of its own.
    for package in (Path(__file__).resolve().parent, Path(__file__).parent):
        for place in _PLACES:
            path = (package / place).resolve()
            if path.is_file():
                return path
    raise FileNotFoundError(f"the bsguard command is missing from {package}; install bsguard again")
