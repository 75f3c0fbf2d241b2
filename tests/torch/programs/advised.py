"""Programs that can follow each piece of advice. Each runs in a process of its own.

The argument is a JSON list of [program, changes], and the output has the PID and the peak of each.
Those with a "rank" among their changes run two at a time, as a data-parallel job."""

import contextlib
import copy
import json
import multiprocessing
import os
import sys
from dataclasses import dataclass

import torch
from torch import nn
from torch.distributed.optim import ZeroRedundancyOptimizer
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

MIB = 1 << 20


@dataclass
class Changes:
    batch: int = 1  # divides it
    accumulation: int = 1
    checkpointing: int = 0  # the number of segments, or -1 for each layer
    fused: bool = False
    optimizer: bool = False
    sharding: bool = False
    weights: bool = False
    growing: bool = False
    fragmentation: bool = False
    rank: int = 0


follow = Changes()


class Block(nn.Module):
    def __init__(self, width, linear=nn.Linear):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = linear(width, 4 * width), linear(4 * width, width)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Stack(nn.Sequential):
    def forward(self, x):
        if follow.checkpointing > 0:
            return checkpoint_sequential(list(self), follow.checkpointing, x, use_reentrant=False)
        for layer in self:
            x = checkpoint(layer, x, use_reentrant=False) if follow.checkpointing else layer(x)
        return x


class EightBit(torch.optim.Optimizer):
    """Has the memory of an 8-bit Adam."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    def step(self):
        for p in self.param_groups[0]["params"]:
            if not self.state[p]:
                self.state[p] = {name: torch.zeros_like(p, dtype=torch.uint8) for name in "mv"}


def blocks(width=640, depth=6, linear=nn.Linear):
    with torch.device("cuda"):
        return Stack(*[Block(width, linear) for _ in range(depth)])


def batch(rows, width=640):
    return torch.zeros(rows // follow.batch, width, device="cuda")


def adam(model, **options):
    if follow.optimizer:
        return EightBit(model.parameters())
    return torch.optim.Adam(model.parameters(), **{"fused": follow.fused or None, **options})


def train(model, make_batch, optimizer=None, steps=3, context=contextlib.nullcontext, after=None):
    optimizer = optimizer or adam(model)
    for _ in range(steps):
        for _ in range(follow.accumulation):
            with context():
                loss = model(make_batch()).mean()
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if after:
            after()


def plain():
    train(blocks(), lambda: batch(12000))


def one_step():
    train(blocks(), lambda: batch(12000), steps=1)


def powers_of_two():
    """Every activation is as large as a weight."""
    train(blocks(1024), lambda: batch(4096, 1024))


def all_by_hand():
    no_modules(rows=9000)


def thin_layers():
    model = Stack(*[nn.Sequential(nn.Linear(640, 640), nn.ReLU()) for _ in range(16)]).cuda()
    train(model, lambda: batch(20000))


def peak_moves_to_the_step():
    train(blocks(), lambda: batch(1800))


def beside_a_data_set():
    data = torch.zeros(400_000, 640, device="cuda")
    train(blocks(), lambda: data[torch.arange(8000 // follow.batch, device="cuda")])


def with_a_teacher():
    model, teacher = blocks(), blocks(depth=12).requires_grad_(False)
    optimizer = adam(model)
    for _ in range(3):
        x = batch(12000)
        with torch.no_grad():
            target = teacher(x)
        nn.functional.mse_loss(model(x), target).backward()
        optimizer.step()
        optimizer.zero_grad()


def autocast():
    model = blocks(1280)
    sgd = torch.optim.SGD(model.parameters())
    train(model, lambda: batch(6000, 1280), sgd, context=lambda: torch.autocast("cuda"))


def inference(rows=60000):
    model = blocks()
    with torch.no_grad():
        for _ in range(3):
            model(batch(rows))


def inference_with_few_rows():
    inference(rows=16)


def small_batch():
    train(blocks(1280), lambda: batch(16, 1280))


def state_of_16_bits():
    model = blocks(1280).bfloat16()
    train(model, lambda: batch(16, 1280).bfloat16(), adam(model, fused=True))


def no_fused_form():
    model = blocks(1280)
    rmsprop = torch.optim.RMSprop(model.parameters(), foreach=not follow.fused)
    train(model, lambda: batch(16, 1280), rmsprop)


def streams():
    for stream in [torch.cuda.Stream() for _ in range(3)]:
        with torch.cuda.stream(stream):
            torch.empty(100 * MIB, device="cuda")


def runs_out():
    torch.cuda.set_per_process_memory_fraction(0.09)
    with contextlib.suppress(torch.OutOfMemoryError):
        plain()


def leak_after_a_spike():
    kept = []
    torch.empty(300 * MIB, dtype=torch.uint8, device="cuda")

    def keep():
        kept.append(torch.zeros(10 * MIB, device="cuda"))
        del kept[: -1 if follow.growing else 0]

    train(blocks(depth=2), lambda: batch(16), steps=8, after=keep)


# In the rest, the batch is too small to matter.


def by_hand(next_state):
    model, state = blocks(1280, 3), {}
    for _ in range(4):
        model(batch(16, 1280)).sum().backward()
        with torch.no_grad():
            for p in model.parameters():
                state[p] = next_state(p, state.get(p))
                p.sub_(p.grad)
                p.grad = None


def lazy_state():
    by_hand(lambda p, old: old or (torch.zeros_like(p), torch.zeros_like(p)))


def state_made_anew():
    by_hand(lambda p, old: [moment * 0.9 for moment in old or (p.grad, p.grad)])


def no_modules(rows=16):
    weights = [torch.zeros(2560, 2560, device="cuda", requires_grad=True) for _ in range(6)]
    state = [(torch.zeros_like(weight), torch.zeros_like(weight)) for weight in weights]
    for _ in range(3):
        x = batch(rows, 2560)
        for weight in weights:
            x = torch.tanh(x @ weight)
        x.sum().backward()
    del state


def own_optimizer_class():
    class Own(torch.optim.Optimizer):
        def step(self):
            squares = [p.grad * p.grad for p in self.param_groups[0]["params"]]
            del squares

    model = blocks(1280, 3)
    train(model, lambda: batch(16, 1280), Own(model.parameters(), {}))


def averaged_weights():
    model = blocks(1280, 3)
    average, twin = [p.detach().clone() for p in model.parameters()], copy.deepcopy(model)
    train(model, lambda: batch(16, 1280), torch.optim.SGD(model.parameters()))
    del average, twin


def parameter_beside_modules():
    table = nn.Parameter(torch.zeros(100_000, 640, device="cuda"))
    rows = torch.zeros(16, dtype=torch.long, device="cuda")
    train(blocks(depth=2), lambda: table[rows], torch.optim.SGD([table]))


def scratch_in_every_step():
    class Masked(Block):
        def forward(self, x):
            return super().forward(x) * torch.ones(5000, 5000, device="cuda")[: len(x), :640]

    train(Stack(*[Masked(640) for _ in range(4)]).cuda(), lambda: batch(16))


def autocast_copies():
    model = blocks(1280).requires_grad_(False)
    model[0].norm.requires_grad_(True)
    train(model, lambda: batch(16, 1280), context=lambda: torch.autocast("cuda"))


def layer_on_a_table():
    class Scores(nn.Module):
        def __init__(self):
            super().__init__()
            self.items, self.linear = nn.Embedding(100_000, 256), nn.Linear(256, 256)

        def forward(self, x):
            return x @ self.linear(self.items.weight).relu().T

    model = Scores().cuda()
    train(model, lambda: batch(8, 256), torch.optim.SGD(model.parameters()))


def data_in_a_buffer():
    model = blocks(depth=1)
    model.register_buffer("tokens", torch.empty(50 * MIB, dtype=torch.long))
    model.cuda()
    with torch.no_grad():
        model(batch(16))


def weight_norm():
    model = blocks(1280, 3, lambda *sizes: nn.utils.parametrizations.weight_norm(nn.Linear(*sizes)))
    train(model, lambda: batch(16, 1280), torch.optim.SGD(model.parameters()))


def dequantized_and_merged():
    class Adapted(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            self.register_buffer("weight", torch.zeros(outputs, inputs, dtype=torch.int8))
            self.a, self.b = (nn.Parameter(torch.zeros(size, 8)) for size in (inputs, outputs))

        def forward(self, x):
            return x @ (self.weight.to(x.dtype) * 0.1 + self.b @ self.a.T).T

    train(Stack(*[Block(1280, Adapted) for _ in range(4)]).cuda(), lambda: batch(16, 1280))


def cache_and_results():
    class Cached(Block):
        cache = None

        def forward(self, x):
            if self.cache is None:
                self.cache = torch.zeros(30 * MIB, device="cuda")
            return super().forward(x)

    model, results = Stack(*[Cached(640) for _ in range(3)]).cuda(), []
    with torch.no_grad():
        for _ in range(100):
            results.append(model(batch(1000)))


def state_that_is_small():
    model = blocks(1280).bfloat16()
    train(model, lambda: batch(16, 1280).bfloat16(), EightBit(model.parameters()))


def runs_out_beside_a_buffer():
    model = blocks(depth=2)
    buffer = torch.empty(torch.cuda.mem_get_info()[0] - 200 * MIB, dtype=torch.uint8, device="cuda")
    with contextlib.suppress(torch.OutOfMemoryError):
        train(model, lambda: batch(8000))
    del buffer


def parallel():
    os.environ["RANK"] = str(follow.rank)
    torch.cuda.set_device(follow.rank)
    store = f"file://{os.getcwd()}/store-{follow.sharding}"
    torch.distributed.init_process_group("nccl", store, rank=follow.rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(blocks(1280))
    sharded = follow.sharding and ZeroRedundancyOptimizer(model.parameters(), torch.optim.Adam)
    train(model, lambda: batch(16, 1280), sharded)
    torch.distributed.destroy_process_group()


def run(job):
    global follow
    follow = Changes(**job[1])
    torch.set_default_dtype(torch.float16 if follow.weights else torch.float32)
    if follow.fragmentation:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    globals()[job[0]]()
    peaks = {"live": torch.cuda.max_memory_allocated(), "cache": torch.cuda.max_memory_reserved()}
    return {"pid": os.getpid(), **peaks}


if __name__ == "__main__":
    import torch._dynamo  # noqa: F401  Every optimizer imports it, so it is done before the forks.

    jobs = json.loads(sys.argv[1])
    at_once = 2 if "rank" in jobs[0][1] else 1
    with multiprocessing.get_context("fork").Pool(at_once, maxtasksperchild=1) as pool:
        print(json.dumps(pool.map(run, jobs, chunksize=1)))
