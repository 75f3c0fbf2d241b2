"""Reads from an error's traceback which handler caught it, and whether its frames hold anything."""

from __future__ import annotations

import ast
import functools
import gc
import inspect
import linecache
import os
from collections.abc import Container
from types import CodeType, FrameType, FunctionType, TracebackType
from typing import NamedTuple

ANY_LINE = 2**31 - 1
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/"


class Guard(NamedTuple):
    first_line: int
    last_line: int
    except_line: int = 0  # a `with` has none


def entries(traceback: TracebackType | None) -> list[TracebackType]:
    found = []
    while traceback:
        found.append(traceback)
        traceback = traceback.tb_next
    return found


def from_catch(error: BaseException, callers: Container[int]) -> list[TracebackType]:
    """Its traceback from the outermost of `callers`, which are frames' ids. What comes before that
    was only handed the error, as a context manager is."""
    found = entries(error.__traceback__)
    while found and id(found[0].tb_frame) not in callers:
        del found[0]
    return found


def finished_frames(caught: list[TracebackType]) -> list[FrameType]:
    return [entry.tb_frame for entry in caught if entry.tb_frame is not caught[0].tb_frame]


def is_cleared(frame: FrameType) -> bool:
    """As by traceback.clear_frames. Reading f_locals would leave a copy that outlives that."""
    own_parts = (FrameType, CodeType, FunctionType, dict)
    return all(type(part) in own_parts for part in gc.get_referents(frame))


def is_standard(file: str) -> bool:
    return file.startswith(STANDARD_LIBRARY) and "-packages/" not in file


@functools.cache
def guard_of(code: CodeType, line: int) -> Guard | None:
    """The innermost `try` around that line, or else the outermost `with`. None if the error is only
    on its way to whoever waits for a future or a task."""
    if is_standard(code.co_filename):
        return None
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        tree = None
    if not tree or not tree.body:
        return Guard(code.co_firstlineno, ANY_LINE)
    tries, withs = [], []
    for node in ast.walk(tree):
        if handlers := getattr(node, "handlers", None):
            tries.append(Guard(vars(node)["lineno"], handlers[0].lineno - 1, handlers[0].lineno))
        elif isinstance(node, ast.With) and not code.co_flags & inspect.CO_COROUTINE:
            withs.append(Guard(node.lineno, node.end_lineno or ANY_LINE))
    for guard in sorted(tries, reverse=True) + sorted(withs):
        if code.co_firstlineno <= guard.first_line <= line <= guard.last_line:
            return guard
    return None
