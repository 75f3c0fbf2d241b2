"""Acts when the program imports a library that takes part, and costs other programs nothing."""

from __future__ import annotations

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# For each library's module, ours and the function that is given it.
COVERS = {
    "torch": ["loaders.cover", "phases.cover", "saving.cover_torch", "late.cover"],
    "safetensors.torch": ["saving.cover_safetensors"],
    "torch.distributed.checkpoint": ["saving.cover_distributed"],
    "datasets.arrow_dataset": ["tables.cover"],
    "ultralytics.utils.tal": ["trainers.cover_ultralytics"],
    "transformers.trainer": ["trainers.cover_trainer"],
    "lightning.pytorch.loops.fit_loop": ["trainers.cover_lightning"],
    "pytorch_lightning.loops.fit_loop": ["trainers.cover_lightning"],
}


def begin(load: Callable[[str], Any]) -> Callable[[str], Callable[[Any], None] | None]:
    def action_for(name: str) -> Callable[[Any], None] | None:
        def act(module: Any) -> None:
            for cover in COVERS[name]:
                ours, function = cover.split(".")
                try:
                    getattr(load(ours), function)(module)
                except (AttributeError, ImportError):
                    pass  # this release lacks the name, and the result says what was not covered

        return act if name in COVERS else None

    return action_for
