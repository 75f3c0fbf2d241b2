"""A trial that notes which others are under way.  usage: crowded.py BATCH EDGE COMPANY [HABIT...]

Each note is a line of JSON, in a file named for its kind. The peak is no straight line, so that a
search has many sizes to try.
"""

import json
import os
import sys
import time

import pacing
import six  # noqa: F401 - with no well-known library, no trial would start warm
from loop import Loop

batch, edge, company = map(int, sys.argv[1:4])
habits = sys.argv[4:]


def note(kind, value):
    with open(kind, "a") as file:
        file.write(json.dumps(value) + "\n")


def notes(kind):
    with open(kind, "a+") as file:
        file.seek(0)
        return [json.loads(line) for line in file if line.endswith("\n")]


def wait_until(condition):
    while not condition():
        time.sleep(0.005)


def under_way():
    return [trial for trial in notes("started") if os.path.exists(f"/proc/{trial['pid']}")]


def dawdle_if_another_settles_it(crowd):
    """Of three sizes, two are on one side of the edge, and the nearer one says all."""
    sizes = [trial["batch"] for trial in crowd]
    is_needless = any(edge < size < batch or batch < size <= edge for size in sizes)
    if is_needless:
        note("dawdling", batch)
    note("decided", batch)
    wait_until(lambda: not is_needless and len(notes("decided")) == company)


own = {"pid": os.getpid(), "batch": batch, "card": os.environ.get("CUDA_VISIBLE_DEVICES")}
note("started", own)
number = notes("started").index(own)
for habit in habits:
    if habit.startswith("picks-"):
        os.environ["CUDA_VISIBLE_DEVICES"] = habit.removeprefix("picks-")
if "is-heavy" in habits:
    data = b"x" * (120 << 20)
    if not number:
        pacing.await_wakes(f"/proc/{os.getppid()}", 2)  # the reaper weighs us each time
if "takes-a-while" in habits:
    pacing.spend(2)
if "stops-at-five" in habits and number >= 4 and not os.path.exists("go on"):
    note("stopped", batch)
    pacing.hang()

loop = Loop(batch)
loop.start()
if company == 1:
    time.sleep(0.05)  # only so that a trial that should not be there has time to show
elif number:
    wait_until(lambda: len(under_way()) >= company or os.path.exists("met"))
together = under_way()
note("together", together)
if number:
    note("met", batch)
# Until a size is run again, none passes by luck, which could make a failed one needless.
sizes = [trial["batch"] for trial in notes("started")]
if "clashes" in habits and number and (len(together) > 1 or len(set(sizes)) == len(sizes)):
    sys.exit("OSError: the port is in use")
if "dawdles" in habits and 0 < number <= company:
    dawdle_if_another_settles_it(notes("started")[1 : 1 + company])

if batch > edge:
    loop.need(100)
for step in range(1, 10**9):
    loop.step(2 + 2 * (batch // 8))
    print("step", step, flush=True)
