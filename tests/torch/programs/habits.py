"""Ways of training and of inference that can mislead a search.  usage: habits.py HABIT BATCH

A sample takes 1 MiB in each activation. A habit that has no end of its own never ends.
"""

import itertools
import random
import sys
import time

import pacing
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, LENGTH = 1024, 256
batch = int(sys.argv[2])


def network(depth=3):
    layers = (nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(depth))
    return nn.Sequential(*layers).cuda()


def tensor(*shape):
    return torch.randn(*shape, device="cuda")


def loss(model, size=batch, length=LENGTH):
    return model(tensor(size, length, WIDTH)).square().mean()


def steps(model, count=None):
    """Yields for the backward passes of each optimizer step."""
    optimizer = torch.optim.AdamW(model.parameters())
    for step in itertools.islice(itertools.count(1), count):
        yield step
        optimizer.step()
        optimizer.zero_grad()
        pacing.step()


def plain(count=None):
    model = network()
    for _ in steps(model, count):
        loss(model).backward()


def one_step():
    plain(1)


def caps_itself():
    torch.cuda.set_per_process_memory_fraction(0.3)
    plain()


def evaluates_first():
    model = network()
    with torch.no_grad():
        for _ in range(1500):
            loss(model)
    for _ in steps(model, 5):
        loss(model).backward()


def accumulates_deeply():
    model = network(24)
    for _ in steps(model):
        for _ in range(48):
            hidden = tensor(batch, LENGTH, WIDTH).requires_grad_()
            for layer in model:
                hidden = checkpoint(layer, hidden, use_reentrant=True)
            hidden.mean().backward()
            pacing.step()


def loads_behind_a_bar():
    model = network()
    for done in range(1, 200):
        model[0][0].bias.data.zero_()
        print(f"\rLoading: {done}/200 [00:01<00:01]", end="", flush=True)
        time.sleep(0.002)
    for step in steps(model):
        loss(model).backward()
        print(f"\rTraining: {step}/9999 [00:01<00:09]", end="", flush=True)


def shrinks():
    model, size = network(), batch
    for _ in steps(model):
        try:
            loss(model, size).backward()
        except torch.OutOfMemoryError:
            size //= 2


def skips_bad_losses():
    model = network()
    for _ in steps(model):
        while (value := loss(model)) > 1e4:
            pass
        value.backward()


def stops_at_a_bad_loss():
    model = network()
    for _ in steps(model):
        value = loss(model)
        assert not value > 1e4
        value.backward()


def offloads():
    """Leaves on the CPU the layers for which the batch leaves no room."""
    room = torch.cuda.mem_get_info()[0] - (48 + 3 * batch << 20)
    resident = [tensor(4 * WIDTH, WIDTH) for _ in range(min(24, room >> 24))]
    with torch.no_grad():
        for _ in range(300):
            hidden = tensor(batch, LENGTH, WIDTH)
            for i in range(24):
                weight = resident[i] if i < len(resident) else tensor(4 * WIDTH, WIDTH)
                hidden = hidden @ weight[:WIDTH]


def ends_on_a_short_batch():
    """Reads the free memory, as Transformers does, and keeps each output into the next step."""
    torch.cuda.mem_get_info()
    model, samples = network(1), 1511
    for step in steps(model, -(-samples // batch)):
        output = model(tensor(min(batch, samples - (step - 1) * batch), LENGTH, WIDTH))
        output.mean().backward()


def leaks():
    model, kept = network(), []
    for step in steps(model):
        print(step, flush=True)
        loss(model).backward()
        kept.append(tensor(384, WIDTH))


def pads_to_the_longest(count=None):
    model, lengths = network(), random.Random(1)
    for _ in steps(model, count):
        loss(model, length=int(LENGTH * lengths.lognormvariate(-0.7, 0.3))).backward()


def pads_for_long():
    pads_to_the_longest(2000)


def evaluates_and_averages():
    """Has periodic evaluation, a short last batch, a queue that fills up, and a late average."""
    model, queue, average = network(), [], []
    for step in steps(model):
        loss(model, batch if step % 11 else batch // 3).backward()
        queue = [*queue[-19:], tensor(LENGTH, WIDTH)]
        if step == 40:
            average += [parameter.detach().clone() for parameter in model.parameters()]
        if step % 15 == 0:
            with torch.no_grad():
                loss(model, 2 * batch)


def adversarial():
    generator, critic = network(), network(2)
    for _ in steps(generator):
        for _ in steps(critic, 3):
            loss(critic).backward()
        loss(nn.Sequential(generator, critic)).backward()


def updates_by_hand():
    model = network()
    for _ in range(300):
        loss(model).backward()
        for parameter in model.parameters():
            parameter.data -= parameter.grad
            parameter.grad = None


def replays_a_graph():
    model, graph, side = network(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
    for context in [torch.cuda.stream(side)] * 3 + [torch.cuda.graph(graph)]:
        with context:
            optimizer.zero_grad()
            loss(model).backward()
            optimizer.step()
    while True:
        graph.replay()
        pacing.step()


@torch.no_grad()
def generates(requests=None):
    model = network()
    for _ in itertools.islice(itertools.count(), requests):
        cache = tensor(batch, 0, 16 * WIDTH)
        for _ in range(600):
            token = model(tensor(batch, 1, WIDTH))
            cache = torch.cat([cache, token.repeat(1, 1, 16)], dim=1)


def generates_for_ever():
    while True:
        generates(1)
        pacing.library().pacing_await_command()
        pacing.spend(20)


def generates_twice():
    generates(2)


def scores_then_generates():
    model = network()
    for _ in range(3000):
        model(tensor(batch, 1, WIDTH))
        time.sleep(0.001)
    generates(1)


try:
    globals()[sys.argv[1]]()
except torch.OutOfMemoryError:
    sys.exit(1)
