"""Where the command is that came with this package."""

from pathlib import Path

# From the package's folder: in a build, and under an installed prefix.
_PLACES = ("../../bsguard", "../../../../bin/bsguard")


def command() -> Path:
    """The `bsguard` executable."""
    package = Path(__file__).resolve().parent
    for place in _PLACES:
        path = (package / place).resolve()
        if path.is_file():
            return path
    raise FileNotFoundError(f"the bsguard command is missing from {package}; install bsguard again")
