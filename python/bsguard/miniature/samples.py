"""Measures a data set's samples, once for the whole search and within a budget of time."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import heapq
import itertools
import math
import os
import pickle
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, TensorDataset, default_collate

from . import child, collating, sizes, trial
from .collating import Sizer

SECONDS = 3.0
# Samples that are all alike for so long, or pile up against a cap, are taken to do so throughout.
SECONDS_IF_BOUNDED = 0.25
# What a slow start, or the last sample, may take beyond that.
GRACE_SECONDS = 30.0
# A larger data set has only its largest samples recorded, and not every size.
MOST_RECORDED = 5_000_000
MOST_FIELDS = 4
# A top that was met this often is a cap, and no rare draw.
MEETINGS_OF_A_CAP = 3
LEAST_FOR_A_TAIL = 16
# A pile is this many samples, and this many times more than have the next size.
LEAST_IN_A_PILE, PILE_RATIO = 16, 8


@dataclasses.dataclass
class Field:
    """One that varies from sample to sample."""

    most: float
    index: int  # of a sample that has that
    tail: float  # Hill's estimate; zero under a cap
    top_share: float  # of the samples, which are at least `top_size`
    top_size: float
    quantiles: list[float]  # at 1 - 1/2, 1 - 1/4 and so on
    column: Sequence[float] | None  # by index, with zero for a sample that was not measured

    def unseen_factor(self, draws: float) -> float:
        """How many times `most` the largest of that many samples is to be expected."""
        return max(1.0, self.top_size * math.pow(draws * self.top_share, self.tail) / self.most)

    def usual_share(self, batch: int) -> float:
        """The largest of a usual batch, as a share of `most`."""
        return self.quantiles[min(batch.bit_length(), len(self.quantiles)) - 1] / self.most


@dataclasses.dataclass
class Measures:
    fields: list[Field]  # none if the samples are all alike
    is_whole: bool = True  # the real run meets no sample that was not measured
    kept: list[Any] | None = None  # the largest themselves, where no index brings them back


def is_bounded(column: Sequence[float]) -> bool:
    counts = collections.Counter(column)
    most, *others = (counts[size] for size in heapq.nlargest(2, counts))
    return most >= max(LEAST_IN_A_PILE, PILE_RATIO * sum(others))


def field_of(measured: Sequence[float], indices: Sequence[int], count: int) -> Field | None:
    """`measured` goes with `indices`, which are among `count`."""
    most = max(measured)
    if most == min(measured):
        return None
    top = heapq.nlargest(math.isqrt(len(measured)) + 1, measured)
    is_capped = measured.count(most) >= MEETINGS_OF_A_CAP and top[len(top) // 4] == most
    is_capped = is_capped or is_bounded(measured)
    has_tail = len(measured) >= LEAST_FOR_A_TAIL and top[-1] and not is_capped
    tail = sum(math.log(size / top[-1]) for size in top) / (len(top) - 1) if has_tail else 0.0
    some = sorted(measured[:: len(measured) // 4096 + 1], reverse=True)
    quantiles = [some[len(some) >> halvings] for halvings in range(1, len(some).bit_length())]
    column = measured if isinstance(indices, range) and count else None
    if not column and 0 < count <= MOST_RECORDED:
        column = spread = array("f", bytes(4 * count))
        for index, size in zip(indices, measured):
            spread[index] = size
    index = indices[measured.index(most)]
    return Field(most, index, tail, len(top) / len(measured), top[-1], quantiles, column)


def fields_of(columns: list[array[float]], indices: Sequence[int], count: int) -> list[Field]:
    """The largest of those that vary. A mask beside its tokens is left out."""
    distinct = [column for place, column in enumerate(columns) if column not in columns[:place]]
    fields = filter(None, (field_of(column, indices, count) for column in distinct))
    return heapq.nlargest(MOST_FIELDS, fields, key=lambda field: field.most)


def spread_indices(count: int) -> Iterator[int]:
    """Each once, evenly at any point, and the ends first: sorted data have their largest there."""
    stride = int(count * 0.618) or 1
    while math.gcd(stride, count) != 1:
        stride += 1
    yield count - 1
    yield from filter((count - 1).__ne__, (step * stride % count for step in range(count)))


def is_sorted(field: Field, indices: list[int]) -> bool:
    column = field.column
    in_order = [column[index] for index in sorted(indices)] if column else []
    return bool(column) and sorted(in_order) in (in_order, in_order[::-1])


def read(
    samples: Iterator[tuple[int, Any]], sizer: Sizer
) -> tuple[dict[str, array[float]], list[int], dict[int, Any], bool]:
    """Each field's sizes, their indices, the samples that set a record, and whether that is all."""
    columns: dict[str, array[float]] = {}
    indices: list[int] = []
    records: dict[str, tuple[int, int, Any]] = {}
    began, next_look, is_all = 0.0, SECONDS_IF_BOUNDED, False
    for index, sample in samples:
        found = sizer(sample)
        for name, size in found.items():
            if size > records.get(name, (0,))[0]:
                records[name] = size, index, sample
            if name not in columns:
                columns[name] = array("f", bytes(4 * len(indices)))
        for name, column in columns.items():
            column.append(found.get(name, 0))
        indices.append(index)
        began = began or time.monotonic()
        if (spent := time.monotonic() - began) > next_look:
            if spent > SECONDS or all(map(is_bounded, columns.values())):
                break
            next_look = min(2 * spent, SECONDS)
    else:
        is_all = True
    return columns, indices, {index: sample for _, index, sample in records.values()}, is_all


def measure(dataset: Any, collate: Callable[[Any], Any]) -> Measures:
    is_stream = isinstance(dataset, IterableDataset)
    count = 0 if is_stream else len(dataset)
    pairs: Iterator[tuple[int, Any]] = (
        enumerate(dataset) if is_stream else ((i, dataset[i]) for i in spread_indices(count))
    )
    sizer: Sizer = sizes.of_sample
    if collate is not default_collate:
        sizer, tried = collating.choose_sizer(pairs, collate)
        pairs = itertools.chain(tried, pairs)
    is_as_stored = sizer is sizes.of_sample and count <= MOST_RECORDED
    if is_as_stored and (table := sizes.of_table(dataset)) is not None:
        return Measures(fields_of([array("f", one) for one in table.values()], range(count), count))
    columns, indices, records, is_all = read(pairs, sizer)
    fields = fields_of(list(columns.values()), indices, count)
    # As under random crops and mosaics.
    is_random = not is_stream and any(
        sizer(dataset[index]) != sizer(sample)
        for index, sample in itertools.chain(records.items(), records.items())
    )
    if is_stream or is_random:
        kept = [copy.deepcopy(records[field.index]) for field in fields]
        return Measures(fields, is_all and not is_random, kept)
    for field in fields:
        field.tail = 0.0 if is_sorted(field, indices) else field.tail
    return Measures(fields, is_all)


_known: dict[str, Measures | None] = {}


def measures_of(dataset: Any, collate: Callable[[Any], Any], key: str) -> Measures | None:
    """None if the samples cannot be measured."""
    if type(dataset) in (TensorDataset, range) and collate is default_collate:
        return Measures([])
    if key not in _known:
        # Ranks may each have a share of their own under one key.
        path = os.path.join(trial.FOLDER, f"{key}-{os.environ.get('RANK', '0')}")
        try:
            with open(path, "rb") as file:
                _known[key] = pickle.load(file)
        except Exception:  # none yet, or a sample's class is not known here
            _known[key] = child.call(lambda: measure(dataset, collate), SECONDS + GRACE_SECONDS)
            store(path, _known[key])
    return _known[key]


def store(path: str, measures: Measures | None) -> None:
    with contextlib.suppress(OSError):
        with open(f"{path}.{os.getpid()}", "wb") as file:
            pickle.dump(measures, file)
        os.replace(file.name, path)
