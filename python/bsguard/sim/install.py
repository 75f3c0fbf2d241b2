"""Puts our kernels in front of PyTorch's own for CUDA."""

from __future__ import annotations

import re
import warnings
from typing import Any

import torch

from . import autograd, driver, gate, store, work
from .guesses import Choice, FiniteTest
from .operation import Opaque, Operation
from .reads import Copy, Equal, Item, Selection, SelfSizing
from .replay import Histogram, Replay
from .scalars import NumberOnCard

C = torch._C

# They write no values, or only re-describe a storage.
LEFT_ALONE = re.compile(
    r"aten::(_?empty.*|resize_|set_|record_stream|is_.*|_pin_memory|_efficientzerotensor)"
    r"|c10d::(barrier|check_for_nan|recv_any_source_)"
)
# These have no kernel for CUDA, but write or read in ways that the operations they call hide.
COMPOSITES = [f"aten::{name}" for name in "copy_ mv cummax cummax.out cummin cummin.out".split()]
CHOICES = re.compile(
    r"(arg(max|min)|topk|sort|multinomial|kthvalue|mode)(\..*)?|(max|min|median)\.dim.*"
)
SPECIAL: dict[str, type[Operation]] = {
    "copy_": Copy,
    "_local_scalar_dense": Item,
    "equal": Equal,
    "histc": Histogram,
    **dict.fromkeys("eq ne isnan isposinf isneginf".split(), FiniteTest),
    "bincount": SelfSizing,
    "repeat_interleave": SelfSizing,
    **dict.fromkeys(
        "nonzero _unique _unique2 unique_consecutive unique_dim unique_dim_consecutive".split(),
        Selection,
    ),
}

# The kernels stay registered for as long as these live.
_libraries: dict[str, Any] = {}


def kind_of(name: str, schema: Any) -> type[Operation] | None:
    space, _, overload = name.partition("::")
    base = overload.partition(".")[0]
    is_view = any(r.alias_info and not r.alias_info.is_write for r in schema.returns)
    if space not in ("aten", "c10d") or is_view or LEFT_ALONE.fullmatch(schema.name):
        return None
    if space == "c10d":
        from .collectives import Collective
        from .transfers import Transfer

        return Transfer if base in ("send", "recv_") else Collective
    if overload in NumberOnCard.NAMES:
        return NumberOnCard
    if base in SPECIAL:
        return SPECIAL[base]
    if CHOICES.fullmatch(overload):
        return Choice
    if "_assert_" in base or not C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU"):
        return Opaque
    # Dropout would draw from the program's own generator for the CPU.
    return Opaque if "dropout" in base or "attention" in base else Replay


def own_kernels() -> tuple[int, int]:
    """Where the library with PyTorch's own kernels is mapped."""
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "/libtorch_cuda.so" in line]
    return (int(spans[0][0], 16), int(spans[-1][1], 16)) if spans else (0, 1)


def install() -> None:
    driver.follow(*own_kernels())
    has_gate = gate.start(store.drop)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        names = {*C._dispatch_get_registrations_for_dispatch_key("CUDA"), *COMPOSITES}
        for name in names.difference(C._dispatch_find_dangling_impls()):
            schema = C._get_schema(*name.partition(".")[::2])
            kind = kind_of(name, schema)
            if kind is None:
                continue
            space, _, overload = name.partition("::")
            if space not in _libraries:
                _libraries[space] = C._dispatch_library("IMPL", space, "")
            operation = kind(schema, torch.library.get_kernel(name, "CUDA"))
            if has_gate:
                gate.prepare(operation.number, schema.name.encode(), schema.overload_name.encode())
            _libraries[space].impl(overload, "CUDA", operation.kernel, True)
            if has_gate:
                operation.insert_gate()
    autograd.cover_backward(torch.autograd)
    work.start()
