"""The records of real cards in tests/cards/."""

import json

import pytest
from harness import ROOT


def each_record_with(key):
    """Parametrizes a test by `record`."""
    records = {
        path.stem: json.loads(path.read_text()) for path in (ROOT / "tests/cards").glob("*.json")
    }
    cases = [
        pytest.param(records[name], id=name) for name in sorted(records) if key in records[name]
    ]
    reason = f"no real card has a record with '{key}' yet; scripts/gpu-check.sh makes one"
    return pytest.mark.parametrize(
        "record", cases or [pytest.param(None, marks=pytest.mark.no_record(reason))]
    )


def assert_is_real(record):
    assert not record["simulated"] and "simulated" not in record["card"], "this is a rehearsal's"
