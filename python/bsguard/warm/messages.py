"""What passes between a trial's Python, its parent and the trial's reaper.

The Python connects to the reaper, which sends its fence (src/cli/process/adopted.c). It sends the
parent that link, its own descriptors and the fence, and then its request. It gets two numbers back:
the program's PID and, later, its status. START_COLD may stand for either."""

from __future__ import annotations

import _socket
import os
import sys

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable

START_COLD = -1
MOST_DESCRIPTORS = 250  # the kernel takes few more in one message


def link_socket() -> _socket.socket:
    return _socket.socket(_socket.AF_UNIX, _socket.SOCK_SEQPACKET)


def call_at(function: Callable[[str], None], path: str) -> None:
    """Binds or connects, however long the path is."""
    folder = os.open(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
    try:
        function(f"/proc/self/fd/{folder}/{os.path.basename(path)}")
    finally:
        os.close(folder)


def packed(numbers: list[int]) -> bytes:
    return b"".join(number.to_bytes(4, sys.byteorder, signed=True) for number in numbers)


def send_descriptors(peer: _socket.socket, descriptors: list[int]) -> None:
    peer.sendmsg([b"?"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, packed(descriptors))])


def receive_descriptors(peer: _socket.socket) -> list[int]:
    _, parts, _, _ = peer.recvmsg(1, _socket.CMSG_SPACE(4 * MOST_DESCRIPTORS))
    return [number for _, _, data in parts for number in memoryview(data).cast("i")]


def receive_number(peer: _socket.socket, at_the_end: int) -> int:
    data = peer.recv(4, _socket.MSG_WAITALL)
    return int.from_bytes(data, sys.byteorder, signed=True) if data else at_the_end


def signal(pid: int, number: int) -> None:
    try:  # noqa: SIM105  (contextlib is slow to import)
        os.kill(pid, number)
    except ProcessLookupError:
        pass
