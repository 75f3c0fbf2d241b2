"""How large a sample is, in each of its fields."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

NUMBERS = (int, float, bool, type(None))
MOST_DEPTH = 4
# A longer tuple is one field.
MOST_IN_A_RECORD = 16


def add_sizes(value: Any, name: str, sizes: dict[str, int], depth: int) -> None:
    size = 0
    if isinstance(value, NUMBERS):
        return
    if isinstance(value, (str, bytes)):
        size = len(value)
    elif isinstance(shape := getattr(value, "shape", None), tuple):
        size = math.prod(shape)
    elif hasattr(value, "getbands"):  # a PIL image
        size = value.width * value.height
    elif depth == MOST_DEPTH:
        return
    elif isinstance(value, (list, tuple)):
        is_short = len(value) <= MOST_IN_A_RECORD
        has_numbers = all(isinstance(item, NUMBERS) for item in value[:MOST_IN_A_RECORD])
        size = len(value) if has_numbers else 0
        is_record = is_short and (isinstance(value, tuple) or not depth)
        for place, item in enumerate(() if has_numbers else value):
            add_sizes(item, f"{name}.{place}" if is_record else name, sizes, depth + 1)
    else:
        members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
        for key, item in members.items():
            add_sizes(item, f"{name}.{key}", sizes, depth + 1)
    if size:
        sizes[name] = sizes.get(name, 0) + size


def of_sample(sample: Any) -> dict[str, int]:
    sizes: dict[str, int] = {}
    add_sizes(sample, "", sizes, 0)
    return sizes


def of_table(dataset: Any) -> dict[str, bytes] | None:
    """Every row's at once, as 32-bit floats, for Hugging Face data that is served as stored."""
    if type(dataset).__module__ != "datasets.arrow_dataset" or dataset.format["type"] == "custom":
        return None
    import pyarrow as arrow
    import pyarrow.compute as compute

    columns = {}
    for name in dataset.format["columns"] or dataset.column_names:
        column = dataset.data.column(name)
        if arrow.types.is_string(column.type) or arrow.types.is_large_string(column.type):
            lengths = compute.binary_length(column)
        elif arrow.types.is_primitive(column.type):
            continue
        elif hasattr(column.type, "value_type") and arrow.types.is_primitive(
            column.type.value_type
        ):
            lengths = compute.list_value_length(column)
        else:
            return None
        if dataset._indices is not None:
            lengths = lengths.take(dataset._indices.column(0))
        columns[name] = lengths.fill_null(0).to_numpy().astype("float32").tobytes()
    return columns
