"""Whether a loader's samples are measured as they are, or as its collate function makes them."""

import itertools
import sys

import pytest
from harness import ROOT

LENGTHS = [index * 37 % 101 + 1 for index in range(100)]
TEXTS = ["w" * length for length in LENGTHS]
SCALES = itertools.cycle([32, 64, 96])


@pytest.fixture
def collating(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "python")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    from bsguard.miniature import collating

    return collating


@pytest.mark.parametrize(
    "samples, collate, size_of_last",
    [
        (range(100), lambda rows: [0] * LENGTHS[rows[0]], LENGTHS[-1]),
        (range(100), lambda rows: [0] * (5000 if rows[0] == 99 else 500), 5000),
        ([f"{n}.wav" for n in range(100)], lambda rows: [0] * LENGTHS[int(rows[0][:-4])], 28),
        (TEXTS, lambda rows: [0] * (len(rows[0]) // 4 + 1), len(TEXTS[-1])),
        (TEXTS, lambda rows: [0] * next(SCALES), len(TEXTS[-1])),
        (TEXTS, lambda rows: rows[1], len(TEXTS[-1])),
    ],
    ids=["indices", "one rare size", "file names", "tokenising", "at random", "needs a batch"],
)
def test_a_samples_size_is_taken_from_where_it_shows(collating, samples, collate, size_of_last):
    pairs = enumerate(samples)
    sizer, tried = collating.choose_sizer(pairs, collate)
    assert [*tried, *pairs] == list(enumerate(samples))
    assert sum(sizer(samples[-1]).values()) == size_of_last
