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
    from typing import NoReturn

    from .tripwires import Tripwires

PR_SET_CHILD_SUBREAPER = 36
prctl = ctypes.CDLL(None).prctl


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


def fork_on_request(
    requests: socket.socket, unwanted: list[int], wires: Tripwires, keeps_random: bool
) -> bool:
    """True in the trial."""
    try:
        message, given, _, _ = socket.recv_fds(requests, 1, 3)
    except BlockingIOError:  # the next parent has taken it
        return False
    if not message:
        os._exit(0)
    request, terminal, link = given
    restart_nvml = importing.nvml_restarter()
    if importing.fork(keeps_random):
        for number in given:
            os.close(number)
        return False

    for number in [requests.detach(), *unwanted]:
        os.close(number)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.setsid()
    with contextlib.suppress(OSError):
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    os.dup2(terminal, 1)
    os.dup2(terminal, 2)
    os.close(terminal)
    trial = importing.fork(keeps_random)
    if trial:
        be_subreaper(trial, link)

    os.close(link)
    os.setpgid(0, 0)
    with contextlib.suppress(OSError):
        os.tcsetpgrp(1, os.getpid())
    take_up(request, wires)
    restart_nvml()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return True
