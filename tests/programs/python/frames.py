"""Takes GPU memory from many kinds of Python stack, and prints each stack as Python sees it.

Every request has a size of its own and is never freed, so that a trace's sites can be matched up.
"""

import asyncio
import ctypes
import itertools
import json
import os
import sys
import threading

driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
sizes = itertools.count(512, 512)
stopping = False


def start():
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def note(size):
    frame, frames = sys._getframe(1), []
    while frame:
        frames.append([frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(log, json.dumps([size, frames]).encode() + b"\n")
    return ctypes.c_size_t(size)


def take():
    driver.cuCtxSetCurrent(context)
    assert driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), note(next(sizes))) == 0


def deep(depth):
    return deep(depth - 1) if depth else take()


def generator():
    yield take()
    yield take()


async def coroutine():
    await asyncio.sleep(0)
    take()


class Größe:
    def __init__(self):
        take()

    @property
    def 大きさ(self):
        return take()

    def __add__(self, other):
        return take()


def kinds():
    take()
    take()
    list(generator())
    asyncio.run(coroutine())
    thing = Größe()
    print(thing.大きさ, thing + 1, [take() for _ in "a"], sorted("a", key=lambda _: take()))
    try:
        raise ValueError
    except ValueError:
        take()
    for depth in 0, 30, 120, 400:
        deep(depth)


def warm():
    """The interpreter rewrites a loop's instructions, and calls through other functions."""
    for _ in range(200):
        take()


def short_lived_code():
    """Each code object is freed before the next is made, often at the same address."""
    for number in range(50):
        exec(compile("\n" * number + "take()", "made.py", "exec"))
        exec(compile("take()", f"made{number}.py", "exec"))
    exec(compile("take()", "/odd/\U0001f600 é.py", "exec"))


def busy():
    while not stopping:
        eval(compile("(lambda: sum(range(50)))()", "busy.py", "eval"))


def in_threads():
    threads = [threading.Thread(target=deep, args=[depth]) for depth in range(40)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


log = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
child = os.fork()
start()
if not child:
    sizes = itertools.count(512 * 1000, 512)
    deep(77)
    sys.exit()
assert os.waitpid(child, 0)[1] == 0
sys.setswitchinterval(1e-5)
neighbour = threading.Thread(target=busy)
neighbour.start()
for scenario in kinds, warm, short_lived_code, in_threads:
    scenario()
stopping = True
neighbour.join()
