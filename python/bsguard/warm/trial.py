"""Forks one warm trial. src/cli/process/delegate.c is the other side."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import signal
import socket
import struct
import termios

from . import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from .tripwires import Tripwires

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
CALL_LANDLOCK_RESTRICT_SELF = 446
libc = ctypes.CDLL(None)


def call(function: Any, *numbers: int) -> int:
    return int(function(*map(ctypes.c_long, numbers)))


def tell(link: int, number: int) -> None:
    with contextlib.suppress(OSError):
        os.write(link, struct.pack("i", number))


def be_subreaper(trial: int, link: int) -> NoReturn:
    """Holds the trial's tree together, orphans and all, and ends when nothing of it is left."""
    tell(link, 0)
    with contextlib.suppress(ChildProcessError):
        while True:
            ended, status = os.wait()
            if ended == trial:
                tell(link, status)
    os._exit(0)


def take_up(request: int, wires: Tripwires) -> None:
    """The request holds the variables, an empty word and the command, each ending with a zero."""
    with open(request, "rb") as file:
        file.seek(0)
        words = os.fsdecode(file.read()).split("\0")[:-1]
    middle = words.index("")
    importing.set_variables(
        {word.partition("=")[0]: word.partition("=")[2] for word in words[:middle]}
    )
    wires.give_arguments(words[middle + 2 :], own_length=int(words[middle + 1]))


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


def fork_on_request(
    requests: socket.socket, unwanted: list[int], wires: Tripwires, parents_files: str
) -> bool:
    """True in the trial."""
    try:
        message, given, _, _ = socket.recv_fds(requests, 1, 4)
    except BlockingIOError:  # the next parent has taken it
        return False
    if not message:
        os._exit(0)
    request, terminal, link, *fences = given
    restart_nvml = importing.nvml_restarter()
    if importing.fork():
        for number in given:
            os.close(number)
        return False

    for number in [requests.detach(), *unwanted]:
        os.close(number)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.setsid()
    with contextlib.suppress(OSError):
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    call(libc.prctl, PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.dup2(terminal, 1)
    os.dup2(terminal, 2)
    os.close(terminal)
    trial = importing.fork()
    if trial:
        be_subreaper(trial, link)

    os.close(link)
    os.setpgid(0, 0)
    with contextlib.suppress(OSError):
        os.tcsetpgrp(1, os.getpid())
    take_up(request, wires)
    enter_own_layer(parents_files)
    for fence in fences:
        enter_fence(fence)
    wires.watch_variables()
    restart_nvml()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return True
