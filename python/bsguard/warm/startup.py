"""What a trial's Python does first: it has a parent run its program, or else shows one what to
import. Either way, the program gets what a cold start would give it."""

from __future__ import annotations

import _signal
import _socket
import atexit
import marshal
import os
import sys

from . import ending, identity, journal, messages

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable

# Each hands the hook on to the Pythons that it starts. Any other program's helpers start cold,
# since they may count on being its children.
LAUNCHERS = set(
    """
    torchrun torch.distributed.run torch.distributed.launch accelerate accelerate-launch
    accelerate.commands.launch accelerate.commands.accelerate_cli deepspeed ds
    deepspeed.launcher.launch deepspeed.launcher.runner horovodrun colossalai composer fabric trl
    conda poetry pipenv pdm hatch
    """.split()
)
FORWARDED = "HUP INT QUIT TERM USR1 USR2 ALRM".split()


def inherited_descriptors() -> list[int]:
    numbers = map(int, os.listdir("/proc/self/fd"))
    return [n for n in numbers if os.path.lexists(f"/proc/self/fd/{n}") and os.get_inheritable(n)]


def request(descriptors: list[int]) -> dict[str, object]:
    mask = os.umask(0)
    os.umask(mask)
    return {
        "descriptors": descriptors,
        "variables": journal.variables(),
        "argv": sys.argv,
        "umask": mask,
        "ignored": [n for n in _signal.valid_signals() if _signal.getsignal(n) == _signal.SIG_IGN],
        "is_line_buffered": getattr(sys.stdout, "line_buffering", False),
    }


def stand_in_for(pid: int, parent: _socket.socket) -> None:
    """Passes signals on and ends as the program does, unless that must start cold after all."""
    numbers = [getattr(_signal, f"SIG{name}") for name in FORWARDED]
    handlers = {
        n: _signal.signal(n, lambda number, _: messages.signal(pid, number)) for n in numbers
    }
    status = messages.receive_number(parent, _signal.SIGKILL)
    for number, handler in handlers.items():
        _signal.signal(number, handler)
    if status == messages.START_COLD:
        return
    if os.WIFSIGNALED(status):
        if os.WTERMSIG(status) != _signal.SIGKILL:
            _signal.signal(os.WTERMSIG(status), _signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def hand_over(place: str) -> None:
    """Returns only if the program is to run here."""
    descriptors, fences = inherited_descriptors(), []
    parent, reaper = _socket.socket(_socket.AF_UNIX), messages.link_socket()
    try:
        messages.call_at(parent.connect, place + ".start.socket")
        messages.call_at(reaper.connect, os.environ["BSGUARD_LAUNCHES"] + "/reaper")
        fences = messages.receive_descriptors(reaper)
        messages.send_descriptors(parent, [reaper.fileno(), *descriptors, *fences])
        parent.sendall(marshal.dumps(request(descriptors)))
        reaper.close()
        pid = messages.receive_number(parent, messages.START_COLD)
        if pid != messages.START_COLD:
            stand_in_for(pid, parent)
    except (OSError, KeyError):
        pass
    finally:
        parent.close()
        reaper.close()
        for fence in fences:
            os.close(fence)


def begin(folder: str, serve: Callable[[str, str], None] | None) -> None:
    """`serve` is given in a parent, and returns only in the trials that are forked."""
    given = os.environ.pop("BSGUARD_WARM_PARENT", "")
    command = identity.command()
    atexit.register(ending.leave)
    place = f"{folder}/{identity.name(command or [])}"
    if serve:
        serve(place, given)
    elif command:
        hand_over(place)
    if command:
        journal.keep(place, command)
    if not command or os.path.basename(command[-1]) not in LAUNCHERS:
        os.environ.pop("BSGUARD_WARM", None)
