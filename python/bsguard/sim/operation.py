"""Follows one of PyTorch's operations: runs it on the card, then repeats it on the host."""

from __future__ import annotations

import ctypes
import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from . import driver, gate, store

C = torch._C
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

_NUMBERS = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_ONLY_THE_BACKEND = C.DispatchKeySet(C.DispatchKey.BackendSelect)
_WRAPPERS = C.DispatchKeySet(C.DispatchKey.ADInplaceOrView)
for _name in "AutogradFunctionality AutocastCPU Python PythonTLSSnapshot Functionalize".split():
    _WRAPPERS = _WRAPPERS.add(getattr(C.DispatchKey, _name))

# The work of these is that of the operations which their kernels call.
MADE_OF_OTHERS = ("_transformer_encoder_layer_fwd", "_native_multi_head_attention")

# OpenMP's setting is the calling thread's alone, where PyTorch's own is everyone's.
_set_threads = getattr(ctypes.PyDLL(C.__file__), "omp_set_num_threads", lambda count: None)


# By number. The gate and the dispatcher point to them for good.
operations: list[Any] = [None]


class Thread(threading.local):
    is_answering = False

    def __init__(self) -> None:
        self.outer_number = gate.outer_number()

    @property
    def outer(self) -> Operation | None:
        """Whose kernel this thread is inside."""
        return operations[self.outer_number.value]  # type: ignore[no-any-return]


thread = Thread()


class on_host:
    """Hides our own arithmetic from autograd, autocast and the program's modes.

    It also keeps to one thread. Trials share the cores, and a pool of threads that the program
    never started would hang the children that it forks."""

    def __enter__(self) -> None:
        self.threads = torch.get_num_threads()
        _set_threads(1)
        self.keys = C._ForceDispatchKeyGuard(_ONLY_THE_BACKEND, _WRAPPERS)
        self.keys.__enter__()

    def __exit__(self, *error: object) -> None:
        self.keys.__exit__(*error)
        _set_threads(self.threads)


@contextmanager
def answering() -> Iterator[None]:
    """The driver leaves the copies made meanwhile to us, and does not warn of them."""
    was_answering, thread.is_answering = thread.is_answering, True
    driver.answer_copies(True)
    try:
        yield
    finally:
        thread.is_answering = was_answering
        driver.answer_copies(was_answering)


def is_capturing() -> bool:
    return bool(driver.signal.has_captured and C._cuda_isCurrentStreamCapturing())


def flatten(value: Any, found: list[Tensor]) -> list[Tensor]:
    if isinstance(value, Tensor):
        found.append(value)
    elif isinstance(value, (list, tuple)):
        for item in value:
            flatten(item, found)
    return found


def forget_all(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        try:
            if store.key_of(tensor) in store.records:
                with on_host():
                    store.forget(tensor)
        except Exception:
            # A sparse tensor has no storage, and a view may reach past what is held of one.
            if C._has_storage(tensor):
                store.drop(store.key_of(tensor))


@functools.lru_cache(maxsize=1024, typed=True)
def as_operand(number: Any, text: str, partner: torch.dtype, has_dimensions: bool) -> Tensor:
    """PyTorch hands us a Python operand as a number, and takes back only a tensor.

    This one gives the result the type that the number would. `text` tells -0.0 from 0.0."""
    with on_host():
        dtype = torch.result_type(torch.empty(1, dtype=partner, device="cpu"), number)
        value = torch.tensor(number, dtype=_NUMBERS[type(number)], device="cpu")
        return value if has_dimensions and dtype == partner else value.to(dtype)


class Operation:
    """By itself, only forgets what the operation writes. Subclasses know its values."""

    # Operations that its kernel calls are passed through, unless this one is open or they insist.
    is_open = False
    insists = False
    may_skip = False  # the gate may keep it from us, if it reads numbers that are unknown
    recorder: Any = None  # of work.py, while there is one
    describer: Any = None  # of describe.py, once it has been recorded

    def __init__(self, schema: Any, original: Any) -> None:
        self.schema, self.original = schema, original.call_boxed
        self.number = len(operations)
        operations.append(self)
        self.name: str = schema.name.partition("::")[2]
        self.places = {a.name: (index, a) for index, a in enumerate(schema.arguments)}
        tensors = [a for a in schema.arguments if "Tensor" in str(a.type)]
        self.operands = [
            self.places[a.name][0] for a in tensors if str(a.type) == "Tensor" and not a.kwarg_only
        ]
        self.tensor_names = [a.name for a in tensors]
        # Batch normalisation updates its statistics without declaring it.
        self.written = [
            a.name
            for a in tensors
            if (a.alias_info and a.alias_info.is_write)
            or (a.name.startswith("running_") and "backward" not in self.name)
        ]
        self.read = [a.name for a in tensors if not a.is_out]
        self.fresh = [index for index, r in enumerate(schema.returns) if not r.alias_info]
        self.is_made_of_others = self.name in MADE_OF_OTHERS

    def insert_gate(self) -> None:
        def role(declared: Any, is_read: bool, is_written: bool) -> int:
            text = str(declared.type)
            found = gate.READ * is_read | gate.WRITTEN * is_written if "Tensor" in text else 0
            return found and found | gate.LIST * ("List" in text)

        arguments, results = self.schema.arguments, self.schema.returns
        self.roles = bytes(
            [role(a, a.name in self.read, a.name in self.written) for a in arguments]
            + [role(r, False, not r.alias_info) for r in results]
        )
        traits = (
            gate.SHOWS_INSIDE * (self.is_open or self.is_made_of_others)
            | gate.INSISTS * self.insists
            | gate.MAY_SKIP * self.may_skip
        )
        gate.insert(self.number, traits, self.roles, len(arguments), len(results))

    def argument(self, name: str, args: Sequence[Any], kwargs: Keywords) -> Any:
        index, declared = self.places[name]
        return args[index] if index < len(args) else kwargs.get(name, declared.default_value)

    def gather(self, names: list[str], args: Sequence[Any], kwargs: Keywords) -> list[Tensor]:
        found: list[Tensor] = []
        for name in names:
            flatten(self.argument(name, args, kwargs), found)
        return found

    def outputs(self, args: Sequence[Any], kwargs: Keywords, result: Any) -> list[Tensor]:
        found = self.gather(self.written, args, kwargs)
        is_single = len(self.schema.returns) == 1
        for index in self.fresh:
            flatten(result if is_single else result[index], found)
        return found

    def with_operands(self, args: Arguments) -> Arguments:
        for index in self.operands:
            if type(args[index]) in _NUMBERS:
                other = next(a for a in reversed(args) if isinstance(a, Tensor))
                operand = as_operand(args[index], repr(args[index]), other.dtype, other.dim() > 0)
                args = (*args[:index], operand, *args[index + 1 :])
        return args

    def launch(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        """Runs PyTorch's own kernel, so that the allocations are the real ones."""
        number = thread.outer_number
        outer, number.value = number.value, self.number
        try:
            return self.original(keyset, *args, **kwargs)
        finally:
            number.value = outer

    def follow(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = self.launch(keyset, args, kwargs)
        forget_all(self.outputs(args, kwargs, result))
        return result

    def capture(self, keyset: Any, args: Arguments, kwargs: Keywords) -> Any:
        result = self.launch(keyset, args, kwargs)
        for tensor in self.outputs(args, kwargs, result):
            if C._has_storage(tensor) and tensor.is_cuda:
                store.note_captured(tensor)
        return result

    def kernel(self, keyset: Any, *args: Any, **kwargs: Any) -> Any:
        """What the dispatcher calls."""
        try:
            with C.DisableTorchFunction():
                args, outer = self.with_operands(args), thread.outer
                recorder, launches = Operation.recorder, driver.signal.launches
                if outer is not None and not (outer.is_open or self.insists):
                    if not outer.is_made_of_others:
                        return self.original(keyset, *args, **kwargs)
                    result = self.launch(keyset, args, kwargs)
                elif is_capturing():
                    if recorder:
                        recorder.end_at_graph()
                    return self.capture(keyset, args, kwargs)
                else:
                    result = self.follow(keyset, args, kwargs)
                if recorder and (outer is None or outer.is_made_of_others):
                    recorder.add(self, None if outer else launches, args, kwargs, result)
                return result
        except BaseException as error:
            # Our frames would keep its tensors alive for as long as the program keeps the error.
            del args, kwargs
            raise error.with_traceback(None)  # noqa: B904


class Opaque(Operation):
    """Its results are unknown, whatever it is given."""

    may_skip = True
