"""Under torchrun: a rank that runs out of memory skips the batch, or with "exits" ends the job."""

import os
import sys

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
gradients = torch.zeros(1 << 20, device="cuda")
for _ in range(2):
    try:
        torch.empty(1 << 26, device="cuda")
    except torch.OutOfMemoryError:
        if "exits" in sys.argv:
            sys.exit(3)
        continue
    dist.all_reduce(gradients)
if "barrier" in sys.argv:
    dist.barrier()
dist.destroy_process_group()
