"""The worst batches that a loader can make, and how they get into a trial."""

from __future__ import annotations

import copy
import dataclasses
import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.utils import data

from . import child, samples, trial
from .samples import Field

# Every fourth batch is a worst one. By the first, the optimizer has its state.
PERIOD = 4
DRAWING_SECONDS = 0.25
# The largest samples are put in whatever is drawn, so there drawing only finds a large sum.
DRAWING_SECONDS_IF_FREE = 0.05
EPOCHS_DRAWN = 5
# A prediction of speed rests on so many, as PREDICT_PASSES says.
RECORDED_BATCHES, MOST_FAIR_RATIO = 64, 1.15
# A data set that makes its samples at random is taken to be gone through this often.
EPOCHS_OF_RANDOM_SAMPLES = 10


@dataclasses.dataclass
class Worst:
    batches: list[list[int]]  # of indices, the worst first
    kept: list[Any]  # or else samples, to go in place of a batch's first ones
    is_unfair: bool = False  # the batches that a trial reaches are unlike the rest, as if sorted


def innermost_sampler(loader: Any) -> Any:
    sampler = loader._index_sampler
    for _ in range(8):
        inner = (getattr(sampler, name, None) for name in ("batch_sampler", "sampler"))
        if (found := next((one for one in inner if one is not None), None)) is None:
            break
        sampler = found
    return sampler


def mixes_freely(loader: Any) -> bool:
    """Whether any samples can meet in a batch."""
    sampler = innermost_sampler(loader)
    if isinstance(sampler, data.DistributedSampler):
        return bool(sampler.shuffle)
    return isinstance(sampler, (data.RandomSampler, data.WeightedRandomSampler))


def draw(loader: Any, length: int | None) -> Iterator[list[int] | None]:
    """The sampler's own batches over a few epochs, and None after each whole epoch."""
    for epoch in range(EPOCHS_DRAWN):
        for sampler in (loader._index_sampler, innermost_sampler(loader)):
            getattr(sampler, "set_epoch", int)(epoch)
        yield from map(list, itertools.islice(loader._index_sampler, length))
        yield None


def with_largest(batch: list[int], fields: list[Field]) -> list[int]:
    largest = list(dict.fromkeys(field.index for field in fields))
    return (largest + [index for index in batch if index not in largest])[: len(batch)]


def is_unfair(padded_sizes: list[float]) -> bool:
    first, whole = (
        statistics.fmean(padded_sizes[:RECORDED_BATCHES]),
        statistics.fmean(padded_sizes),
    )
    return max(first, whole) > MOST_FAIR_RATIO * min(first, whole)


def choose(loader: Any, length: int | None, fields: list[Field]) -> Worst:
    """By padded size, by its square as for attention, and by sum as where nothing is padded."""
    columns = [field.column for field in fields if field.column]
    best: dict[int, tuple[float, list[int]]] = {}
    seconds = DRAWING_SECONDS_IF_FREE if mixes_freely(loader) else DRAWING_SECONDS
    counts, end, has_drawn_all, padded_sizes = set(), None, False, []
    for batch in draw(loader, length):
        has_drawn_all |= batch is None
        if batch:
            sizes = [list(map(column.__getitem__, batch)) for column in columns]
            padded = sum(map(max, sizes))
            costs = len(batch) * padded, len(batch) * padded**2, sum(map(sum, sizes))
            for kind, cost in enumerate(costs):
                if kind not in best or cost > best[kind][0]:
                    best[kind] = cost, batch
            counts.add(len(batch))
            padded_sizes.append(costs[0])
        end = end or time.monotonic() + seconds
        if time.monotonic() > end:
            break
    batches = [batch for _, batch in best.values()]
    # Where the sampler sets a batch's count by its samples, only its own batches can come.
    if len(counts) <= 2 and (mixes_freely(loader) or not has_drawn_all or not columns):
        batches = [with_largest(batches[-1], fields)]
    distinct = [batch for place, batch in enumerate(batches) if batch not in batches[:place]]
    return Worst(distinct, [], not mixes_freely(loader) and is_unfair(padded_sizes))


def note_unseen(fields: list[Field], draws: float, batch: int) -> None:
    field = max(fields, key=lambda one: (one.unseen_factor(draws) - 1) * one.most)
    trial.note("unseen", f"{field.unseen_factor(draws)} {field.usual_share(batch)}")


_known: dict[tuple[str, int | None, int | None], Worst | None] = {}


def worst_of(loader: Any, key: str, length: int | None, trains: bool) -> Worst | None:
    """None if that is not known. It is empty if all batches are alike."""
    place = key, loader.batch_size, length
    if place in _known:
        return _known[place]
    measures = None
    if loader._auto_collation:
        measures = samples.measures_of(loader.dataset, loader.collate_fn, key)
    worst = Worst([], measures.kept or []) if measures else None
    if measures and worst and measures.fields:
        fields, count = measures.fields, loader.batch_size or 1
        if not worst.kept:
            worst = child.call(lambda: choose(loader, length, fields), samples.SECONDS)
            count = len(worst.batches[0]) if worst else 1
        if worst and trains and not measures.is_whole:
            draws = len(loader.dataset) if length else trial.RUN_STEPS * count
            is_random = worst.kept and not isinstance(loader.dataset, data.IterableDataset)
            note_unseen(fields, draws * (EPOCHS_OF_RANDOM_SAMPLES if is_random else 1), count)
    _known[place] = worst
    return worst


def note_planted(trains: bool) -> None:
    trial.note_once("changed", "samples")
    if trains:
        trial.note_once("largest")


@dataclasses.dataclass
class Planting:
    """In place of a loader's collate function, which runs in its workers if it has any."""

    collate: Callable[[Any], Any]
    kept: list[Any]
    turns: range
    trains: bool
    calls: int = 0

    def __call__(self, batch: Sequence[Any]) -> Any:
        worker = data.get_worker_info()
        turn = self.calls * worker.num_workers + worker.id if worker else self.calls
        self.calls += 1
        if turn in self.turns and isinstance(batch, list):
            note_planted(self.trains)
            batch = (copy.deepcopy(self.kept) + batch[len(self.kept) :])[: len(batch)]
        return self.collate(batch)
