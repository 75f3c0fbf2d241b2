"""Marks in the trace where each of PyTorch's out-of-memory errors was caught, and whether it was
still alive at the next. It keeps none of them alive itself."""

from __future__ import annotations

import ast
import contextlib
import ctypes
import dis
import functools
import gc
import linecache
import sys
import weakref
from types import CodeType, TracebackType

Catch = tuple[CodeType, int]  # a function, and the line at which the error came to it
ANY_LINE = 2**31 - 1


def mark(label: str) -> None:
    ctypes.CDLL(None).bsguard_trace_mark(label.encode(errors="replace"))


def catch_of(error: BaseException) -> Catch | None:
    traceback = error.__traceback__
    return (traceback.tb_frame.f_code, traceback.tb_lineno) if traceback else None


@functools.cache
def guarded_lines(code: CodeType, line: int) -> tuple[int, int]:
    """The first and last of the innermost `try` around that line; or else all of the function."""
    bodies = [(code.co_firstlineno, ANY_LINE)]
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse("".join(linecache.getlines(code.co_filename)))):
            if isinstance(node, ast.Try) and node.handlers:
                bodies.append((node.lineno, node.handlers[0].lineno - 1))
    return max(body for body in bodies if body[0] <= line <= body[1] or body is bodies[0])


def mark_handler(label: str, catch: Catch, line: int, word: str) -> None:
    first, last = guarded_lines(*catch)
    mark(f"{label} {first} {last} {line} {word} {catch[0].co_name}")


def entries(traceback: TracebackType | None) -> list[TracebackType]:
    found = []
    while traceback:
        found.append(traceback)
        traceback = traceback.tb_next
    return found


def is_slip(error: BaseException) -> bool:
    """A `raise` is a way to give up, and a lack of memory is no fault of the code's."""
    tail = entries(error.__traceback__)[-1:]
    return (
        isinstance(error, Exception)
        and not any(word in str(error).lower() for word in ("memory", "alloc"))
        and any(
            dis.opname[at.tb_frame.f_code.co_code[at.tb_lasti]] != "RAISE_VARARGS" for at in tail
        )
    )


class Watch:
    def __init__(self, kind: type[BaseException]) -> None:
        self.kind = kind
        self.latest: weakref.ref[BaseException] | None = None
        self.latest_id = 0
        self.catch: Catch | None = None  # the latest's, once it has gone
        build = kind.__init__

        def __init__(error: BaseException, *arguments: object) -> None:
            build(error, *arguments)
            self.follow(error)

        def __del__(error: BaseException) -> None:
            if id(error) == self.latest_id:
                self.catch = catch_of(error)

        for method in (__init__, __del__):
            setattr(kind, method.__name__, method)

    def catch_if_alive(self) -> Catch | None:
        error = self.latest() if self.latest else None
        return catch_of(error) if error else None

    def follow(self, error: BaseException) -> None:
        alive = self.catch_if_alive()
        if catch := alive or self.catch:
            mark_handler("handler", catch, catch[1], "alive" if alive else "gone")
        self.latest, self.latest_id, self.catch = weakref.ref(error), id(error), None

    def mark_slip(self, fatal: BaseException) -> None:
        handled = fatal.__context__
        if not isinstance(handled, self.kind) or not handled.__traceback__ or not is_slip(fatal):
            return
        frame, line = handled.__traceback__.tb_frame, handled.__traceback__.tb_lineno
        for entry in entries(fatal.__traceback__):
            if entry.tb_frame is frame:
                catch = (frame.f_code, line)
                mark_handler("handler-error", catch, entry.tb_lineno, type(fatal).__name__)
                return

    def end(self) -> None:
        if fatal := getattr(sys, "last_value", None):
            self.mark_slip(fatal)
        else:
            gc.collect()  # garbage is no leak
        mark("script-end alive" if self.catch_if_alive() else "script-end")
