"""Loops with something at a late step. Prints the steps at which the one named did it, with a
stand-in for PyTorch. It is cut off after 110 steps, as a trial is."""

import os
import sys
import types
import weakref

os.environ["BSGUARD_MINIATURE"] = "late,run:103:4:100000::"
names = types.SimpleNamespace
torch = sys.modules["torch"] = names(
    Tensor=type("Tensor", (), {}),
    compiler=names(is_compiling=bool),
    _C=names(_current_graph_task_id=lambda: -1),
)
sys.modules["bsguard.miniature.loaders"] = names(real_length=lambda _: None)

from bsguard.miniature import late, trial  # noqa: E402

passes, done = 0, []
args = names(every=5000, never=0, steps=20_000)


def count_pass():
    global passes
    passes += 1
    if passes > 110:
        raise StopIteration


def train():
    torch.autograd.backward()


def do():
    done.append(passes)


def periodic():
    for step in range(args.steps):
        train()
        if (step + 1) % args.every == 0:
            do()


# fmt: off
def on_one_line():
    for step in range(args.steps):
        train()
        if step == 700: do()  # noqa: E701


def on_several_lines():
    for step in range(args.steps):
        train()
        if (
            args.every
            and step > 0
            and step % args.every == 0
        ):
            do()
# fmt: on


def from_a_threshold_on():
    state = {"step": 0}
    while True:
        train()
        state["step"] += 1
        if state["step"] < 5000:
            pass
        else:
            do()


def switched_off():
    for step in range(args.steps):
        train()
        if args.never and step == 5000:
            do()
        if args.never and step % args.never == 0:
            do()


def past_the_last_step():
    step = 0
    for _ in range(3):
        for _ in range(1000):
            train()
            step += 1
            if step % args.every == 0:
                do()


def past_each_epochs_end():
    for _ in range(100):
        for index, _ in enumerate([None] * 300):
            train()
            if index % 500 == 499:
                do()


def past_a_break():
    step = 0
    while True:
        train()
        step += 1
        if step % args.every == 0:
            do()
        if step > 4000:
            break


def past_a_whiles_end():
    step = 0
    while step < 4000:
        train()
        step += 1
        if step % args.every == 0:
            do()


def past_a_flag():
    step, is_done = 0, False
    while not is_done:
        train()
        step += 1
        if step % args.every == 0:
            do()
        if step >= 4000:
            is_done = True


def keeps_nothing():
    results = weakref.WeakSet()
    for step in range(args.steps):
        result = torch.Tensor()
        results.add(result)
        train()
        if step == -1 or (passes == 109 and len(results) != 1):
            do()


trial.passes = lambda: passes
torch.autograd = names(backward=count_pass)
late.cover(torch)
try:
    globals()[sys.argv[1]]()
except StopIteration:
    assert not sys.gettrace()
    print(*done)
