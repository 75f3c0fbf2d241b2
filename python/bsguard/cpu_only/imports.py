"""Acts when the program imports a PyTorch without CUDA, and costs other programs nothing."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A program may use the GPU through one of these, and PyTorch only for its data or its weights.
OTHER_CLIENTS = frozenset(
    """
    jax tensorflow cupy paddle mxnet onnxruntime tensorrt ctranslate2 llama_cpp pycuda
    cuda.bindings numba.cuda warp taichi
    """.split()
)
NOTE_PATHS = [
    os.path.join(folder, "cpu-only")
    for folder in map(os.environ.get, ("BSSIM_DIR", "BSGUARD_TORCH"))
    if folder
]


def note(text: str) -> None:
    """The first line is the release, and the second the Python that has it."""
    for path in NOTE_PATHS:
        try:
            with open(path, "wb") as file:
                file.write(os.fsencode(text))
        except OSError:
            pass  # the program has outlived its command


def has_other_client() -> bool:
    """The simulator can run none of the frameworks, which may be imported for nothing."""
    return "BSSIM_PYTHON" not in os.environ and not OTHER_CLIENTS.isdisjoint(sys.modules)


def has_started_cuda() -> bool:
    import ctypes

    get_usage = getattr(ctypes.CDLL(None), "bsguard_get_usage", None)
    return not get_usage or get_usage(0, (ctypes.c_uint64 * 5)()) == 0


def stop_fallback(torch: Any) -> None:
    """A program that falls back to the CPU would otherwise work there until it timed out."""
    has_looked = False

    def look(*_: Any) -> None:
        nonlocal has_looked
        is_first, has_looked = not has_looked, True
        is_meant = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
        if is_first and not (is_meant or has_other_client() or has_started_cuda()):
            print(f"bsguard: PyTorch {torch.__version__} has no CUDA", file=sys.stderr)
            raise SystemExit(125)

    if "BSSIM_PYTHON" in os.environ:
        # A model that was meant for a large card may not even fit in the host.
        torch.nn.modules.module.register_module_parameter_registration_hook(look)
        return
    backward = torch.autograd.backward

    def look_and_go_backward(*args: Any, **kwargs: Any) -> Any:
        look()
        return backward(*args, **kwargs)

    torch.autograd.backward = look_and_go_backward


def begin(_: Callable[[str], Any]) -> Callable[[str], Callable[[Any], None] | None]:
    is_noted = False

    def after_torch(torch: Any) -> None:
        nonlocal is_noted
        if getattr(getattr(torch, "version", None), "cuda", True) or has_other_client():
            return
        is_noted = True
        note(f"{torch.__version__}\n{sys.executable}\n")
        try:
            stop_fallback(torch)
        except AttributeError:
            pass  # before PyTorch 2.0; the note is read when the program ends

    def after_other_client(_: Any) -> None:
        if has_other_client():
            note("")

    def action_for(name: str) -> Callable[[Any], None] | None:
        if name == "torch":
            return after_torch
        return after_other_client if is_noted and name in OTHER_CLIENTS else None

    return action_for
