"""Ways to catch an error. Prints what torture would be told of each, with no need of PyTorch."""

import asyncio
import contextlib
import gc
import json
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

from bsguard.handlers import errors


class Full(Exception):
    pass


kept, marks = [], []


def attempt():
    activations = bytearray(8)
    raise Full(f"CUDA out of memory, beside {len(activations)} bytes")


def lets_go():
    try:
        attempt()
    except Full:
        pass


def keeps_the_error():
    try:
        attempt()
    except Full as error:
        kept.append(error)


def keeps_the_traceback():
    try:
        attempt()
    except Full:
        kept.append(sys.exc_info()[2])


def keeps_a_cleared_error():
    try:
        attempt()
    except Full as error:
        traceback.clear_frames(error.__traceback__)
        kept.append(error)


def clears_a_kept_traceback():
    keeps_the_traceback()
    traceback.clear_frames(kept[-1])


@contextlib.contextmanager
def ignoring(keeps):
    try:
        yield
    except Full as error:
        if keeps:
            kept.append(error)


def manager_lets_go():
    with ignoring(False):
        attempt()


def manager_keeps():
    with ignoring(True):
        attempt()


def in_another_thread():
    thread = threading.Thread(target=keeps_the_error)
    thread.start()
    thread.join()


def left_to_futures():
    with ThreadPoolExecutor(1) as pool:
        kept.extend(pool.submit(attempt) for _ in range(2))


def left_to_tasks():
    async def task():
        with contextlib.nullcontext():
            attempt()

    async def both():
        kept.append(await asyncio.gather(task(), task(), return_exceptions=True))

    asyncio.run(both())


def dies(handle):
    try:
        attempt()
    except Full as error:
        handle(error)


class Model:
    def __getattr__(self, name):
        raise AttributeError(name)


def mistypes_a_name_about_memory():
    dies(lambda error: error.free_memory)


def mistypes_a_models_attribute():
    dies(lambda _: Model().loss)


def gives_up():
    def give_up(error):
        raise ValueError("use a smaller batch") from error

    dies(give_up)


def manager_slips():
    @contextlib.contextmanager
    def logging():
        try:
            yield
        except Full as error:
            print(error.args[1])

    with logging():
        attempt()


def expects_the_hosts_error():
    try:
        attempt()
    except MemoryError:
        pass


def expects_other_words():
    try:
        attempt()
    except Exception as error:
        if "Out Of Memory" not in str(error):
            raise


def knows_the_words_and_gives_up():
    try:
        attempt()
    except Exception as error:
        if "cuda out of memory" in str(error).lower():
            kept.clear()
        raise


def knows_it_further_out():
    try:
        expects_the_hosts_error()
    except Exception as error:
        if "out of memory" in str(error):
            kept.clear()
        raise


gc.disable()
errors.mark = marks.append
watch, told = errors.Watch(Full), {}
for name in sys.argv[1:]:
    watch.latest = None
    marks.clear()
    try:
        globals()[name]()
    except Exception as fatal:
        watch.mark_slip(fatal)
        watch.mark_miss(fatal)
    else:
        lets_go()
    told[name] = marks[:]
print(json.dumps(told))
