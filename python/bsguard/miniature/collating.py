"""Finds out whether samples have their sizes already, or get them from the collate function, as
when it loads the files that they name."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable, Iterator
from typing import Any

from . import sizes

Sizer = Callable[[Any], "dict[str, int]"]

MOST_TRIED, LEAST_TRIED, SECONDS = 48, 8, 0.5
# A text's letters put about this many of its pairs in the order of their tokens; chance, a half.
LEAST_SHARE_IN_ORDER = 0.85
# A sample that grows more than this in collating only names its data.
MOST_GROWTH = 16


def foretells(own: list[int], collated: list[int]) -> bool:
    pairs = list(zip(own, collated))
    if min(collated, default=0) == max(collated, default=0):
        return sum(collated) <= MOST_GROWTH * sum(own)
    agree = [one < other for one, small in pairs for other, large in pairs if small < large]
    return sum(agree) >= LEAST_SHARE_IN_ORDER * len(agree)


def choose_sizer(
    pairs: Iterator[tuple[int, Any]], collate: Callable[[Any], Any]
) -> tuple[Sizer, list[tuple[int, Any]]]:
    """Collating costs time, and so samples, and is left out where their own sizes will do. Also
    returns the first of `pairs`, which it has used up."""

    def of_collated(sample: Any) -> dict[str, int]:
        return sizes.of_sample(collate([copy.deepcopy(sample)]))

    tried, totals, end = [], [], time.monotonic() + SECONDS
    for pair in pairs:
        tried.append(pair)
        try:
            collated, again = of_collated(pair[1]), of_collated(pair[1])
        except Exception:  # it needs a whole batch, or the card
            return sizes.of_sample, tried
        # No choice of samples brings on a size that is drawn at random. It shows as uneven steps.
        if collated != again:
            return sizes.of_sample, tried
        totals.append(sum(collated.values()))
        if len(tried) == MOST_TRIED or (len(tried) >= LEAST_TRIED and time.monotonic() > end):
            break
    own = [sizes.of_sample(sample) for _, sample in tried]
    columns = [[one.get(name, 0) for one in own] for name in {name for one in own for name in one}]
    columns.append([sum(one.values()) for one in own])
    will_do = any(foretells(column, totals) for column in columns)
    return sizes.of_sample if will_do else of_collated, tried
