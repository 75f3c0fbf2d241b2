"""Sizes as the command reads and prints them.

The rules are those of src/common/size.c. They are repeated here so that a test suite learns of a
bad size even where the guard is not loaded."""

from __future__ import annotations

import operator
import re

_SPACE = " \t\n\r\v\f"
_PREFIXES = "kmgtp"
_MIB, _MOST_BYTES = 1 << 20, 1 << 50


def _trim(text: str) -> str:
    text = text.strip(_SPACE)
    is_quoted = len(text) >= 2 and text[0] in "\"'" and text[-1] == text[0]
    return text[1:-1].strip(_SPACE) if is_quoted else text


def parse_size(size: int | str) -> int:
    """The bytes in a size such as "2G", or in a whole number."""
    if isinstance(size, bool) or not (isinstance(size, str) or hasattr(size, "__index__")):
        raise TypeError(f"a size is a string such as '2G' or a whole number of bytes, not {size!r}")
    text = _trim(size) if isinstance(size, str) else str(operator.index(size))
    match = re.fullmatch(r"(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(.*)", text, re.DOTALL)
    if not match:
        fault = "is negative" if text.startswith("-") else "does not start with a number"
        raise ValueError(f"{text!r} {fault}; write it like 8G or 512M")
    whole, fraction, unit = match[1], match[2] or "", _trim(match[3])
    if unit.startswith(","):
        raise ValueError(
            f"{text!r} has a comma; use a point for decimals and no thousands separator"
        )
    known = re.fullmatch(rf"([{_PREFIXES}])i?b?|b?", unit, re.IGNORECASE | re.ASCII)
    if not known:
        raise ValueError(f"{text!r} has the unknown unit {unit!r}; use K, M, G or T")
    factor = 1024 << 10 * _PREFIXES.index(known[1].lower()) if known[1] else 1
    digits = int(whole + fraction)
    size_bytes: int = digits * factor // 10 ** len(fraction)
    if size_bytes > _MOST_BYTES:
        raise ValueError(f"{text!r} is too large; the most is 1024T")
    if not unit and digits and size_bytes < _MIB:
        likely = "G" if size_bytes < 512 else "M"
        raise ValueError(f"{text!r} has no unit; did you mean {text}{likely}?")
    if not size_bytes:
        raise ValueError(f"{text!r} is zero; give a size such as 8G")
    return size_bytes


def size_text(size_bytes: int) -> str:
    power = min(max(size_bytes.bit_length() - 1, 0) // 10, len(_PREFIXES))
    number = f"{size_bytes / (1 << 10 * power):.2f}".rstrip("0").rstrip(".")
    return f"{number} {_PREFIXES[power - 1].upper()}iB" if power else f"{number} B"
