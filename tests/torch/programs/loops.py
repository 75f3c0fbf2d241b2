"""Training loops of many shapes, each in a process of its own, and their true sizes in MiB.

With the argument "parallel" it is one rank of a data-parallel job."""

import json
import multiprocessing
import os
import sys

import torch

WIDTH, LAYERS = 2048, 4
LAYER = 16  # MiB of one weight, and of one activation with as many rows
MODEL = LAYERS * LAYER
ROWS = 4 * WIDTH
ADAM = {"weights": MODEL, "gradients": MODEL, "optimizer": 2 * MODEL}


def network():
    return torch.nn.Sequential(*[torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(LAYERS)])


def batch(rows=ROWS):
    return torch.zeros(rows, WIDTH, device="cuda")


def train(model, steps=4, rows=ROWS, passes=1):
    optimizer, data = torch.optim.Adam(model.parameters()), batch(rows)
    for _ in range(steps):
        for _ in range(passes):
            model(data).sum().backward()
        optimizer.step()
        optimizer.zero_grad(set_to_none=False)


def one_batch_for_every_step():
    train(network().cuda())
    return {**ADAM, "activations": LAYERS * 4 * LAYER}


def accumulation():
    train(network().cuda(), passes=3)
    return ADAM


def one_step():
    train(network().cuda(), steps=1, rows=1)
    return ADAM


def closure():
    model, data = network().cuda(), batch()
    optimizer = torch.optim.Adam(model.parameters())

    def compute():
        optimizer.zero_grad(set_to_none=False)
        (model(data) * batch()).sum().backward()

    for _ in range(4):
        optimizer.step(compute)
    return ADAM


def state_made_by_the_constructor():
    model = network().cuda()
    optimizer = torch.optim.Adagrad(model.parameters())
    for _ in range(3):
        model(batch(1)).sum().backward()
        optimizer.step()
    return {**ADAM, "optimizer": MODEL}


def hand_written():
    weight = torch.zeros(WIDTH, WIDTH, device="cuda", requires_grad=True)
    for _ in range(4):
        (batch() @ weight).sum().backward()
        with torch.no_grad():
            weight -= weight.grad
    return {"weights": LAYER, "gradients": LAYER, "optimizer": 0, "activations": 4 * LAYER}


def inference():
    model = network().cuda()
    with torch.no_grad():
        model(batch())
    return {"weights": MODEL, "gradients": 0, "optimizer": 0}


def keeps_losses():
    model, losses = network().cuda(), []
    for _ in range(4):
        loss = model(batch(1)).sum()
        loss.backward()
        losses.append(loss.clone())
    return {"weights": MODEL}


def parallel():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")
    train(torch.nn.parallel.DistributedDataParallel(network().cuda()), rows=1)
    torch.distributed.destroy_process_group()
    return {**ADAM, "gradients": 2 * MODEL}  # and their buckets


def run(scenario):
    return scenario.__name__, {"pid": os.getpid(), **scenario()}


SCENARIOS = [
    one_batch_for_every_step,
    accumulation,
    one_step,
    closure,
    state_made_by_the_constructor,
    hand_written,
    inference,
    keeps_losses,
]

if sys.argv[1:] == ["parallel"]:
    os.write(1, json.dumps(parallel()).encode() + b"\n")
else:
    import torch._dynamo  # noqa: F401  Every optimizer imports it, so it is done once, before the forks.

    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        print(json.dumps(dict(pool.map(run, SCENARIOS, chunksize=1))))
