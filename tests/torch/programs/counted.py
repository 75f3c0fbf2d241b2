"""Runs the named scenarios in one process, and prints what each added to the process's ring.

A scenario's result has its passes, steps, updates and errors, and whatever it returned.
"""

import contextlib
import ctypes
import json
import os
import re
import sys
import threading
import traceback
from pathlib import Path

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

sys.path.insert(0, str(Path(__file__).parents[2] / "support"))
from torch_rings import PASS, TICK, UPDATE, Ring, read_rings  # noqa: E402

MIB, TOO_MUCH = 1 << 20, 1 << 40


def rings():
    return read_rings(os.environ["BSGUARD_TORCH"]) if "BSGUARD_TORCH" in os.environ else []


def ring():
    return next((ring for ring in rings() if ring.pid == os.getpid()), Ring())


def take(size, device="cuda"):
    return torch.empty(size, dtype=torch.uint8, device=device)


@contextlib.contextmanager
def failing(pattern="out of memory|Allocation on device"):
    try:
        yield
    except RuntimeError as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError("there was no error")


class Learner:
    def __init__(self, device="cuda", kind=torch.optim.Adam):
        self.model = nn.Sequential(*(nn.Linear(256, 256, device=device) for _ in range(4)))
        self.optimizer = kind(self.model.parameters(), lr=0.1)
        self.inputs = torch.ones(512, 256, device=device, requires_grad=True)

    def backward(self):
        loss = self.model(self.inputs).sum()
        loss.backward()
        return loss

    def train(self, steps, passes=1):
        for _ in range(steps):
            for _ in range(passes):
                self.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()


def on_the_cpu():
    Learner("cpu").train(3)
    return len(rings())


def plain():
    Learner().train(3)


def accumulation():
    Learner().train(2, passes=4)


def checkpointing(use_reentrant=False):
    learner = Learner()
    for _ in range(3):
        values = learner.inputs
        for layer in learner.model:
            values = checkpoint(layer, values, use_reentrant=use_reentrant)
        values.sum().backward()
        learner.optimizer.step()


def reentrant_checkpointing():
    checkpointing(use_reentrant=True)


def scaler():
    learner, scaling = Learner(), torch.amp.GradScaler()
    for _ in range(3):
        with torch.autocast("cuda"):
            loss = learner.model(learner.inputs).sum()
        scaling.scale(loss).backward()
        scaling.step(learner.optimizer)
        scaling.update()


def two_optimizers():
    learner = Learner()
    halves = [torch.optim.SGD(half.parameters()) for half in (learner.model[:2], learner.model[2:])]
    for _ in range(3):
        learner.backward()
        for optimizer in halves:
            optimizer.step()


def wrapped_optimizer():
    class Wrapper(torch.optim.SGD):
        def step(self):
            with torch.profiler.record_function("before the inner step"):
                pass
            learner.optimizer.step()

    learner = Learner()
    wrapper = Wrapper(learner.model.parameters())
    for _ in range(3):
        learner.backward()
        wrapper.step()


def closure():
    learner = Learner()
    for _ in range(3):
        learner.optimizer.step(lambda: [learner.backward() for _ in range(2)][-1])


def optimizer_in_backward():
    learner = Learner()
    for parameter in learner.model.parameters():
        optimizer = torch.optim.SGD([parameter])
        parameter.register_post_accumulate_grad_hook(lambda _, own=optimizer: own.step())
    for _ in range(3):
        learner.backward()


def hand_written():
    learner = Learner()
    for _ in range(3):
        learner.backward()
        with torch.no_grad():
            for parameter in learner.model.parameters():
                parameter -= 0.1 * parameter.grad


def evaluation():
    learner = Learner()
    with torch.no_grad():
        learner.model(learner.inputs)


def cpu_pass_beside_cuda():
    Learner("cpu").backward()


def compiled():
    learner = Learner()
    learner.model = torch.compile(learner.model, backend="aot_eager")
    learner.train(3)


def profiled():
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        Learner().train(3)
    steps = [event for event in profile.events() if event.name.startswith("Optimizer.step#")]
    return [len(steps), any(event.device_memory_usage for event in profile.events())]


def threads():
    """Each has a device. They begin together, so that their passes overlap."""
    learners = [Learner(f"cuda:{n % torch.cuda.device_count()}") for n in range(4)]
    workers = [threading.Thread(target=learner.train, args=[25]) for learner in learners]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def forked():
    kept = take(MIB)
    learner, before = Learner("cpu", torch.optim.SGD), bytes(ring())
    if not (child := os.fork()):
        del kept
        learner.optimizer.step()
        os._exit(0)
    return [os.waitpid(child, 0)[1], bytes(ring()) == before, len(rings())]


def other_error():
    with failing("shapes"):
        take((2, 3)).float() @ take((2, 3)).float()


def retry():
    """The second fits only after the allocator has given the first back."""
    torch.cuda.empty_cache()
    free, retries = torch.cuda.mem_get_info()[0], torch.cuda.memory_stats()["num_alloc_retries"]
    take(free * 6 // 10)
    take(free * 7 // 10)
    torch.cuda.empty_cache()
    return torch.cuda.memory_stats()["num_alloc_retries"] - retries


def caught():
    with failing():
        take(TOO_MUCH)
    return [ring().last_oom_bytes, ring().last_oom_pass == ring().backward_passes]


def capped():
    torch.cuda.set_per_process_memory_fraction(0.1)
    with failing():
        take(torch.cuda.mem_get_info()[1] // 5)
    torch.cuda.set_per_process_memory_fraction(1.0)


def uncached():
    """The runtime's own error, which the allocator does not report. A later call may repeat it."""
    torch.cuda.memory.caching_allocator_enable(False)
    with failing("CUDA error: out of memory"):
        take(TOO_MUCH)


def oom_in_backward():
    """The gradient of a view is as large as what it was taken from."""
    with failing():
        torch.ones(1, device="cuda", requires_grad=True).expand(TOO_MUCH)[:1].sum().backward()


def oom_in_nested_backward():
    inputs = torch.ones(1, device="cuda", requires_grad=True)
    with failing():
        checkpoint(
            lambda x: x.expand(TOO_MUCH)[:1] * 2, inputs, use_reentrant=True
        ).sum().backward()


def oom_through_pybind():
    with failing():
        torch.ops.aten.empty.memory_format([TOO_MUCH], device="cuda")


def oom_in_torchscript():
    unit = torch.jit.CompilationUnit("def grow(x, n: int):\n  return x.new_empty([n])\n")
    with failing():
        unit.grow(take(1), TOO_MUCH)


def oom_in_compiled_code():
    """This is the call with which Inductor's code makes its buffers."""
    with failing():
        torch._C._dynamo.guards._empty_strided_cuda((TOO_MUCH,), (1,), torch.uint8)


def oom_leaves_step():
    learner = Learner()
    with failing():
        learner.optimizer.step(lambda: [learner.backward(), take(TOO_MUCH)])
    learner.train(1)


def oom_caught_in_step():
    def retrying():
        with failing():
            take(TOO_MUCH)
        return learner.backward()

    learner = Learner()
    learner.optimizer.step(retrying)


def convolve(greedy_plans, channels):
    """Returns how many errors the allocator threw."""
    setting = ctypes.c_int.in_dll(ctypes.CDLL(None), "greedy_plans")
    setting.value, before = greedy_plans, torch.cuda.memory_stats()["num_ooms"]
    try:
        nn.Conv2d(channels, 8, 3, device="cuda")(torch.ones(1, channels, 8, 8, device="cuda"))
    finally:
        setting.value = 0
    return torch.cuda.memory_stats()["num_ooms"] - before


def engine_falls_back():
    thrown = convolve(1, channels=3)
    other_error()
    return thrown


def no_engine_fits():
    with failing("unable to find an engine"):
        convolve(1000, channels=4)


def spans():
    """Those that a tensor of known size and one step leave, and the ticks for 640 tensors."""
    learner = Learner()
    learner.train(1)
    start, level = ring().span_count, torch.cuda.memory_allocated()
    for _ in range(640):
        take(64 * MIB)
    ticks = ring().spans[start + 1 : ring().span_count]
    learner.train(1)
    ends = [s.end for s in ring().spans[start : ring().span_count] if s.end != TICK]
    now = ring()
    return {
        "ticks": [
            [s.end, s.floor_bytes - level, s.peak_bytes - level, s.largest_bytes] for s in ticks
        ],
        "ends": ends == [PASS, UPDATE],
        "numbered": all(now.spans[n].number == n + 1 for n in range(now.span_count)),
        "reserved": now.spans[now.span_count - 1].reserved_bytes == torch.cuda.memory_reserved(),
    }


def peaks():
    devices = range(torch.cuda.device_count())
    stats = [torch.cuda.memory_stats(device) for device in devices]
    return {
        "sees": ring().sees,
        "ring": [[ring().live_peak_bytes[n], ring().reserved_peak_bytes[n]] for n in devices],
        "torch": [[s["allocated_bytes.all.peak"], s["reserved_bytes.all.peak"]] for s in stats],
    }


def main():
    results = {}
    for name in sys.argv[1:]:
        before = ring().counts()
        try:
            value = globals()[name]()
        except Exception:
            results[name] = {"error": traceback.format_exc()}
            continue
        counts = [now - then for now, then in zip(ring().counts(), before)]
        results[name] = {"counts": counts, "value": value}
    print(json.dumps(results))


main()
