"""Forks one of a trial's Pythons. startup.py is the other side."""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import fcntl
import marshal
import os
import signal
import socket
import sys

from . import importing, messages

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .variables import Variables

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
CALL_LANDLOCK_RESTRICT_SELF = 446
ASK_FOR_COLD = signal.SIGUSR1
libc = ctypes.CDLL(None)


def call(function: Any, *numbers: int) -> int:
    return int(function(*map(ctypes.c_long, numbers)))


def tell(peer: socket.socket, number: int) -> None:
    with contextlib.suppress(OSError):
        peer.send(messages.packed([number]))


def be_subreaper(trial: int, asker: socket.socket) -> NoReturn:
    """Holds the program's tree together, orphans and all, and ends when nothing of it is left."""
    running = [trial]

    def end_with_asker() -> None:
        with contextlib.suppress(OSError):
            asker.recv(1)
        for pid in running:
            messages.signal(pid, signal.SIGKILL)

    tell(asker, trial)
    _thread.start_new_thread(end_with_asker, ())
    with contextlib.suppress(ChildProcessError):
        while True:
            ended, status = os.wait()
            if ended == trial:
                running.clear()
                tell(asker, messages.START_COLD if ASK_FOR_COLD in signal.sigpending() else status)
    os._exit(0)


def is_free_for(number: int, descriptor: int) -> bool:
    """A library may have opened a file under a number that the trial has inherited."""
    try:
        return number <= 2 or os.path.sameopenfile(number, descriptor)
    except OSError:
        return True


def moved_above(descriptor: int, least: int) -> int:
    moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, least)
    os.close(descriptor)
    return moved


def take_up(request: dict[str, Any], variables: Variables) -> None:
    """Makes this process as the one that asked."""
    pid, subreaper = os.getpid(), os.getppid()

    def start_cold(name: str) -> None:
        if os.getpid() == pid:
            print(f"bsguard: starting again, cold: a library has read ${name}", file=sys.stderr)
            os.kill(subreaper, ASK_FOR_COLD)
            os._exit(125)

    variables.become(request["variables"], start_cold)
    # A library may have kept the lists.
    getattr(sys, "orig_argv", []).extend(request["argv"][1:])
    sys.argv[:] = request["argv"]
    os.umask(request["umask"])
    for number in request["ignored"]:
        signal.signal(number, signal.SIG_IGN)
    sys.stdout.reconfigure(line_buffering=request["is_line_buffered"])  # type: ignore[union-attr]
    # Python's own generator does this at each fork.
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()


def written_files(upper: str) -> dict[str, bytes | None]:
    """By their paths as the program sees them. A folder has None."""
    files: dict[str, bytes | None] = {}
    for folder, folders, names in os.walk(upper):
        folders[:] = [name for name in folders if name != "__pycache__"]
        files[folder[len(upper) :]] = None
        for name in names:
            path = os.path.join(folder, name)
            with contextlib.suppress(OSError):
                if os.path.isfile(path):
                    with open(path, "rb") as file:
                        files[path[len(upper) :]] = file.read()
    return files


def enter_own_layer(parents_files: str) -> None:
    """The libraries expect to find what they wrote as they were imported."""
    start_anew = getattr(libc, "bsguard_writes_start_anew", None)
    if not start_anew:
        return
    start_anew()
    for path, data in written_files(parents_files).items():
        with contextlib.suppress(OSError):
            if data is None:
                os.mkdir(path)
            else:
                with open(path, "xb") as file:
                    file.write(data)


def enter_fence(fence: int) -> None:
    """As fence_enter in src/common/fence.c."""
    if call(libc.syscall, CALL_LANDLOCK_RESTRICT_SELF, fence, 0):
        call(libc.prctl, PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        call(libc.syscall, CALL_LANDLOCK_RESTRICT_SELF, fence, 0)
    os.close(fence)


def decline(why: str) -> NoReturn:
    print(f"a trial starts cold: {why}", flush=True)
    os._exit(0)


def fork_trial(asker: socket.socket, variables: Variables, parents_files: str) -> None:
    """In a fork of the parent. Returns in a fork of that, which is the program."""
    given = messages.receive_descriptors(asker)
    with asker.makefile("rb") as stream:
        request = marshal.load(stream)
    numbers = request["descriptors"]
    least = max(numbers, default=2) + 1
    asker = socket.socket(fileno=moved_above(asker.detach(), least))
    link, *given = (moved_above(descriptor, least) for descriptor in given)
    places = dict(zip(numbers, given))
    if name := variables.first_that_differs(request["variables"]):
        decline(f"a library has read ${name}, which differs there")
    if not all(map(is_free_for, places, places.values())):
        decline("a library holds one of its descriptors")

    os.write(link, b"!")  # which fails if the trial is over
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.setsid()
    call(libc.prctl, PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    trial = importing.fork()
    for number, descriptor in places.items():
        if not trial:
            os.dup2(descriptor, number)
        os.close(descriptor)
    if trial:
        be_subreaper(trial, asker)

    asker.close()
    os.close(link)
    os.setpgid(0, 0)
    take_up(request, variables)
    enter_own_layer(parents_files)
    for fence in given[len(numbers) :]:
        enter_fence(fence)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def fork_on_request(
    requests: socket.socket, unwanted: list[int], variables: Variables, parents_files: str
) -> bool:
    """True in the trial."""
    try:
        asker, _ = requests.accept()
    except BlockingIOError:  # the next parent has taken it
        return False
    restart_nvml = importing.nvml_restarter()
    if importing.fork():
        asker.close()
        return False
    for number in [requests.detach(), *unwanted]:
        os.close(number)
    asker.setblocking(True)
    fork_trial(asker, variables, parents_files)
    restart_nvml()
    return True
