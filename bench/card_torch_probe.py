"""Prints what PyTorch makes of the guard. Run it with BSGUARD_LAUNCHES set, under the limit that
its argument gives in bytes."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable

import torch

BLOCK_BYTES = 64 << 20


def answer(question: str, is_yes: object, detail: str) -> None:
    print(f"{question}: {'yes' if is_yes else 'NO'} ({detail})", flush=True)


def count_launches(library: str, work: Callable[[], object]) -> None:
    launches = ctypes.CDLL(None).bsguard_trial_launches
    work()  # its first call may launch kernels of PyTorch's own
    before = launches()
    work()
    count = launches() - before
    answer(f"{library}'s launches reach the hooks", count, str(count))


def outgrow(limit_bytes: int) -> None:
    blocks: list[torch.Tensor] = []
    is_refused = False
    try:
        while len(blocks) * BLOCK_BYTES <= limit_bytes:
            blocks.append(torch.empty(BLOCK_BYTES, dtype=torch.uint8, device="cuda"))
    except torch.cuda.OutOfMemoryError:
        is_refused = True
    held = f"after {len(blocks) * BLOCK_BYTES >> 20} MiB"
    answer("the limit raises PyTorch's own error", is_refused, held)


def main() -> None:
    limit_bytes = int(sys.argv[1])
    print(f"PyTorch: {torch.__version__}, CUDA {torch.version.cuda}", flush=True)
    totals = torch.cuda.get_device_properties(0).total_memory, torch.cuda.mem_get_info()[1]
    answer("the card shows the limit as its size", set(totals) == {limit_bytes}, str(totals))

    matrix, images = torch.ones(512, 512, device="cuda"), torch.ones(8, 64, 32, 32, device="cuda")
    layer = torch.nn.Conv2d(64, 64, 3, bias=False).cuda()
    count_launches("the runtime", lambda: matrix + matrix)
    count_launches("cuBLAS", lambda: matrix @ matrix)
    count_launches("cuDNN", lambda: layer(images))

    outgrow(limit_bytes)
    torch.cuda.empty_cache()
    layer(images).sum().backward()
    torch.cuda.synchronize()
    answer("it trains afterwards", layer.weight.grad is not None, "one backward pass")


if __name__ == "__main__":
    main()
