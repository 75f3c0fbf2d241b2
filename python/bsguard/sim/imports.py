"""Acts when the program imports PyTorch or JAX, and costs other programs nothing."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def is_new(torch: Any) -> bool:
    return hasattr(getattr(torch, "library", None), "get_kernel")


def begin(load: Callable[[str], Any]) -> Callable[[str], Callable[[Any], None] | None]:
    def once_followed(torch: Any, action: Callable[[], None]) -> None:
        # Launchers and data loaders import PyTorch too, and never use the card.
        if is_new(torch) and os.environ.get("BSSIM_VALUES") != "0":
            torch.cuda._lazy_call(action)

    def after_torch(torch: Any) -> None:
        torch.cuda._lazy_call(lambda: atexit.register(load("autograd").wait_for_autograd))
        once_followed(torch, lambda: load("install").install())
        if not is_new(torch):
            torch.cuda._lazy_call(lambda: load("valueless").install())
        if "BSSIM_WORK" in os.environ:
            load("card_reads").cover(torch.cuda)

    def after_trl_loss(module: Any) -> None:
        once_followed(
            sys.modules.get("torch"), lambda: load("known_kernels").cover_trl_loss(module)
        )

    def refuse_jax() -> None:
        platforms = sys.modules["jax"].config.jax_platforms or "cuda"
        if {"cuda", "gpu"} & set(platforms.split(",")):
            load("driver").note("framework", "JAX")
            sys.stdout.flush()
            os._exit(125)  # JAX would catch any exception, and go on to train on the CPU

    def after_jax_plugin(plugin: Any) -> None:
        plugin.initialize = refuse_jax

    def action_for(name: str) -> Callable[[Any], None] | None:
        if name == "torch":
            return after_torch
        if name == "trl.kernels.chunked_logprob":
            return after_trl_loss
        is_plugin = name.startswith("jax_plugins.xla_cuda") and name.count(".") == 1
        return after_jax_plugin if is_plugin else None

    return action_for
