"""Small PyTorch programs for the tests. `scenarios.py NAME ARG...` prints NAME's result as JSON."""

import json
import os
import resource
import sys
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional

MIB, GIB = 1 << 20, 1 << 30


def mlp(width=1024):
    return nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)).cuda()


def train(model, optimizer, inputs, steps=2):
    for _ in range(steps):
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()
    torch.cuda.synchronize()


def outgrow_the_limit():
    model = mlp()
    optimizer = torch.optim.AdamW(model.parameters())
    total = torch.cuda.mem_get_info()[1]
    batch, message = 4096, None
    while message is None:
        try:
            train(model, optimizer, torch.randn(batch, 1024, device="cuda"))
            batch *= 2
        except torch.OutOfMemoryError as error:
            message = str(error)
    steps_before = int(optimizer.state[model[0].weight]["step"])
    train(model, optimizer, torch.randn(batch // 4, 1024, device="cuda"))
    return {
        "backend": torch.cuda.get_allocator_backend(),
        "expandable": torch.cuda.get_allocator_backend() == "native"
        and any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()),
        "message": message,
        "failed_input_bytes": batch * 1024 * 4,
        "steps_afterwards": int(optimizer.state[model[0].weight]["step"]) - steps_before,
        "mem_get_info_total": total,
        "total_memory": torch.cuda.get_device_properties(0).total_memory,
        "max_memory_reserved": torch.cuda.max_memory_reserved(),
    }


def everyday_training():
    """Workers, pinned memory, a copy stream, events, convolutions, attention, and a scaler."""
    images = torch.utils.data.TensorDataset(torch.randn(32, 3, 32, 32))
    loader = torch.utils.data.DataLoader(images, batch_size=8, num_workers=2, pin_memory=True)
    stem = nn.Sequential(nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)).cuda()
    block = nn.TransformerEncoderLayer(64, 2, batch_first=True).cuda()
    parameters = [*stem.parameters(), *block.parameters()]
    optimizer = torch.optim.AdamW(parameters)
    scaler = torch.amp.GradScaler(init_scale=1.0)
    copies = torch.cuda.Stream()
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.backends.cudnn.benchmark = True

    pinned = []
    start.record()
    start.synchronize()
    began = time.monotonic()
    for (batch,) in loader:
        pinned.append(batch.is_pinned())
        with torch.cuda.stream(copies):
            batch = batch.cuda(non_blocking=True)
        torch.cuda.current_stream().wait_stream(copies)
        batch.record_stream(torch.cuda.current_stream())
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = block(stem(batch).flatten(2).transpose(1, 2)).square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(parameters, 1.0)
        scaler.step(optimizer)
        scaler.update()
    host_ms = 1000 * (time.monotonic() - began)
    end.record()
    end.synchronize()
    return {
        "pinned": pinned,
        "optimizer_steps": int(optimizer.state[parameters[0]]["step"]),
        "elapsed_ms": start.elapsed_time(end),
        "host_ms": host_ms,
        "convolution": torch._C._select_conv_backend(
            batch, stem[0].weight, None, [1, 1], [0, 0], [1, 1], False, [0, 0], 1
        ).name,
    }


def attention_peaks():
    from torch.nn.attention import SDPBackend, sdpa_kernel

    query = torch.randn(2, 8, 2048, 64, device="cuda", dtype=torch.float16, requires_grad=True)
    peaks = {}
    for name in ["MATH", "EFFICIENT_ATTENTION", "FLASH_ATTENTION", "CUDNN_ATTENTION"]:
        torch.cuda.reset_peak_memory_stats()
        with sdpa_kernel(getattr(SDPBackend, name)):
            output = functional.scaled_dot_product_attention(query, query, query, is_causal=True)
            output.sum().backward()
        peaks[name] = torch.cuda.max_memory_allocated()
    return peaks


def replay_a_graph():
    model, inputs = mlp(), torch.randn(4096, 1024, device="cuda")
    graphed = torch.cuda.make_graphed_callables(model, (inputs,))
    optimizer = torch.optim.AdamW(model.parameters())
    train(graphed, optimizer, inputs, steps=3)
    return int(optimizer.state[model[0].weight]["step"])


def fill_the_card():
    torch.ones(1, device="cuda")
    before_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    chunk = torch.ones(64 * MIB, dtype=torch.uint8)
    tensors = []
    try:
        while True:
            tensors.append(torch.zeros(GIB, dtype=torch.uint8, device="cuda"))
            tensors[-1][: len(chunk)].copy_(chunk)
            tensors[-1].copy_(tensors[0])
    except torch.OutOfMemoryError:
        grown_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kib
    return {"device_bytes": len(tensors) * GIB, "host_bytes": grown_kib * 1024}


def evaluate(expression, batch):
    """Runs an expression on a batch of `x`, and carries on if it fails, as some programs do."""
    x = torch.randn(int(batch), 512, 512, device="cuda")
    try:
        eval(expression, {"torch": torch, "x": x})
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
        return "failed"
    return "ran"


def convolve(is_benchmarked):
    """What one convolution takes beyond its result: with room, in each layout, and with none."""
    torch.backends.cudnn.benchmark = is_benchmarked == "True"

    def extra_bytes(batch, groups=1, layout=torch.contiguous_format):
        layer = nn.Conv2d(64, 64, 3, padding=1, groups=groups, bias=False)
        layer.to("cuda", memory_format=layout).requires_grad_(False)
        x = torch.empty(batch, 64, 128, 128, device="cuda", memory_format=layout)
        layer(x)
        torch.cuda.reset_peak_memory_stats()
        result = layer(x)
        return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated(), result.nbytes

    return {
        "plain": extra_bytes(16),
        "channels_last": extra_bytes(16, layout=torch.channels_last),
        "depthwise": extra_bytes(16, groups=64),
        "crowded": torch.cuda.empty_cache()
        or extra_bytes(torch.cuda.mem_get_info()[0] // 12 // MIB),
    }


def recur():
    """Each kind of layer's training peak as a multiple of its output, with cuDNN and without."""
    kinds = {
        "LSTM": lambda: nn.LSTM(256, 256, 2, dropout=0.1),
        "GRU": lambda: nn.GRU(256, 256, 2, bidirectional=True, batch_first=True),
        "RNN": lambda: nn.RNN(256, 256, bias=False),
        "projected": lambda: nn.LSTM(256, 512, 2, proj_size=256),
    }
    ratios = {}
    for name, make in kinds.items():
        for uses_cudnn in True, False:
            torch.backends.cudnn.enabled = uses_cudnn
            layer, x = make().cuda(), torch.empty(64, 256, 256, device="cuda")
            before = torch.cuda.memory_allocated()
            torch.cuda.reset_peak_memory_stats()
            result = layer(x)[0]
            result.sum().backward()
            ratio = (torch.cuda.max_memory_allocated() - before) / result.nbytes
            ratios.setdefault(name, []).append(ratio)
            del layer, x, result
    return ratios


def libraries():
    """The memory outside PyTorch's allocator: at the start, after kernels, and after cuBLAS."""

    def outside():
        free, total = torch.cuda.mem_get_info()
        return total - free - torch.cuda.memory_reserved()

    x = torch.empty(4, 512, 512, device="cuda")
    sizes = [outside()]
    x.sort()[0].softmax(0).cumsum(0).tanh().topk(3)[1].unique().sum()
    sizes.append(outside())
    torch.linalg.solve_triangular(x[:, :8, :8].repeat(4, 1, 1), x.view(16, 8, -1), upper=True)
    return [*sizes, outside()]


def save_a_model():
    from safetensors.torch import save_file

    weights = {f"w{number}": torch.empty(64 * MIB, device="cuda") for number in range(4)}
    torch.save({"warm": torch.ones(1, device="cuda")}, "model.pt")
    before_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    torch.save(weights, "model.pt")
    save_file(weights, "model.safetensors")
    torch.save({name: tensor.cpu() for name, tensor in weights.items()}, "model.pt")
    sizes = [os.path.getsize(name) for name in ("model.pt", "model.safetensors")]
    for name in "model.pt", "model.safetensors":
        os.remove(name)
    grown_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kib
    return {"file_bytes": min(sizes), "host_bytes": grown_kib * 1024}


def branch_on_a_flag(batch):
    """Needs twice the memory when a computed flag is true."""
    x = torch.ones(int(batch), 16 * MIB, dtype=torch.uint8, device="cuda")
    return (x.clone() if x[0, :8].all() else x).numel()


def one_rank(rank, ranks, store):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", f"file://{store}", rank=rank, world_size=ranks)
    model = mlp(4096)
    model.unused = nn.Identity()
    model.unused.weight = nn.Parameter(torch.ones(8, device="cuda"))
    wrapped = nn.parallel.DistributedDataParallel(model, [rank], find_unused_parameters=True)
    optimizer = torch.optim.AdamW(model.parameters())
    train(wrapped, optimizer, torch.randn(1024 * (1 + 15 * rank), 4096, device="cuda"), steps=3)

    told = torch.tensor([100 + rank], device="cuda")
    dist.broadcast(told, src=ranks - 1)
    gathered = torch.empty(ranks, dtype=torch.long, device="cuda")
    dist.all_gather_into_tensor(gathered, torch.tensor([10 + rank], device="cuda"))
    total = torch.tensor([rank + 1], device="cuda")
    dist.all_reduce(total)
    if rank == 0:
        time.sleep(0.5)
        open(f"{store}.written", "w").close()
    dist.barrier()
    result = {
        "told": told.item(),
        "gathered": gathered.tolist(),
        "total": total.item(),
        "barrier_held": os.path.exists(f"{store}.written"),
        "optimizer_steps": int(optimizer.state[model[0].weight]["step"]),
        "max_memory_reserved": torch.cuda.max_memory_reserved(),
    }
    with open(f"{store}.{rank}", "w") as file:
        json.dump(result, file)
    dist.destroy_process_group()


def data_parallel(ranks):
    store, ranks = os.path.abspath("store"), int(ranks)
    torch.multiprocessing.start_processes(one_rank, (ranks, store), ranks, start_method="fork")
    results = []
    for rank in range(ranks):
        with open(f"{store}.{rank}") as file:
            results.append(json.load(file))
    return results


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
