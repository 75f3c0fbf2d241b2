"""`python -m bsguard` becomes the command, after undoing what Python did to its own process."""

import os
import signal
import sys
from pathlib import Path

from bsguard._installation import command

_EXIT_OWN_ERROR = 125


def _restore_locale() -> None:
    """In the C locale Python sets LC_CTYPE. The kernel keeps the variables as they first were."""
    try:
        at_start = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return
    for entry in at_start:
        name, _, value = entry.partition(b"=")
        if name == b"LC_CTYPE":
            os.environb[name] = value
            return
    os.environb.pop(b"LC_CTYPE", None)


def _main() -> None:
    _restore_locale()
    # Python ignores these, and an ignored signal would stay so in the user's program.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        path = command()
        os.execv(path, [str(path), *sys.argv[1:]])
    except OSError as error:
        print(f"bsguard: cannot start: {error}", file=sys.stderr)
        sys.exit(_EXIT_OWN_ERROR)


if __name__ == "__main__":
    _main()
