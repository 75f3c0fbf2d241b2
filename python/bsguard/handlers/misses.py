"""Finds a handler that is meant for a lack of memory, and does not know PyTorch's error for one."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Iterator
from types import FrameType, TracebackType

from .catches import entries, is_standard

ABOUT_MEMORY = re.compile(r"memory|\boom\b", re.IGNORECASE)
NAMING = (ast.Name, ast.Attribute, ast.Tuple, ast.Load)


def tries_around(entry: TracebackType) -> Iterator[ast.Try]:
    """A library's `except MemoryError` is for the host's memory, and not the program's."""
    code = entry.tb_frame.f_code
    if is_standard(code.co_filename) or "-packages/" in code.co_filename:
        return
    try:
        tree = ast.parse("".join(linecache.getlines(code.co_filename)))
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Try) and node.handlers:
            if code.co_firstlineno <= node.lineno <= entry.tb_lineno < node.handlers[0].lineno:
                yield node


def takes(clause: ast.ExceptHandler, frame: FrameType, error: BaseException) -> bool:
    """True wherever that cannot be told without running the program's code."""
    if not clause.type or not all(isinstance(node, NAMING) for node in ast.walk(clause.type)):
        return True
    try:
        return isinstance(error, eval(ast.unparse(clause.type), frame.f_globals, frame.f_locals))
    except Exception:
        return True


def sought_words(clause: ast.ExceptHandler) -> list[str]:
    """Those about memory that it looks for, as in `"out of memory" in str(error)`."""
    places = []
    for node in ast.walk(clause):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.In, ast.NotIn)):
            places.append(node.left)
    texts = [place.value for place in places if isinstance(place, ast.Constant)]
    return [text for text in texts if isinstance(text, str) and ABOUT_MEMORY.search(text)]


def judge(block: ast.Try, frame: FrameType, error: BaseException) -> tuple[bool, int] | None:
    """Whether it knows the error, and the clause's line; None if it is not about memory."""
    named = [
        one for one in block.handlers if one.type and ABOUT_MEMORY.search(ast.unparse(one.type))
    ]
    taker = next((one for one in block.handlers if takes(one, frame, error)), None)
    words = sought_words(taker) if taker else []
    if taker and words:
        source, message = ast.unparse(taker), f"{error} {error!r}"
        if re.search(r"\.(lower|casefold)\(", source):
            message = message.lower()
        elif ".upper(" in source:
            message = message.upper()
        return "isinstance(" in source or any(word in message for word in words), taker.lineno
    if taker:
        return (True, taker.lineno) if taker in named else None
    named += [one for one in block.handlers if sought_words(one)]
    return (False, named[0].lineno) if named else None


def missed_by(error: BaseException) -> tuple[TracebackType, int] | None:
    """Where the error passed such a handler, and that clause's line, unless another knew it."""
    missed = None
    for entry in entries(error.__traceback__):
        for block in tries_around(entry):
            if verdict := judge(block, entry.tb_frame, error):
                if verdict[0]:
                    return None
                missed = entry, verdict[1]
    return missed
