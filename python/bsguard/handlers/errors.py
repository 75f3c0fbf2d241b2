"""Marks in the trace where each of PyTorch's out-of-memory errors was caught, and whether it was
still alive at the next. It keeps none of them alive itself."""

from __future__ import annotations

import ctypes
import dis
import gc
import sys
import threading
import weakref
from types import CodeType, FrameType, TracebackType

from .catches import entries, finished_frames, from_catch, guard_of, is_cleared
from .misses import missed_by

Catch = tuple[CodeType, int]  # a function, and the line at which the error came to it
# Nobody gives up with these, though their text may speak of memory, and a library may `raise` them.
MISTAKES = (AttributeError, NameError, TypeError, ImportError)


def mark(label: str) -> None:
    ctypes.CDLL(None).bsguard_trace_mark(label.encode(errors="replace"))


def mark_handler(label: str, catch: Catch, line: int, word: str) -> None:
    if guard := guard_of(*catch):
        mark(" ".join(map(str, (label, *guard, line, word, catch[0].co_name))))


def catch_of(caught: list[TracebackType]) -> Catch | None:
    return (caught[0].tb_frame.f_code, caught[0].tb_lineno) if caught else None


def is_slip(error: BaseException) -> bool:
    """A `raise` is a way to give up, and a lack of memory is no fault of the code's."""
    if isinstance(error, MISTAKES) and not error.__cause__:
        return True
    tail = entries(error.__traceback__)[-1:]
    return (
        isinstance(error, Exception)
        and not any(word in str(error).lower() for word in ("memory", "alloc"))
        and any(
            dis.opname[at.tb_frame.f_code.co_code[at.tb_lasti]] != "RAISE_VARARGS" for at in tail
        )
    )


def stack_from(frame: FrameType | None) -> list[FrameType]:
    """Less our own frames, which end first, so that their ids are used again."""
    frames = []
    while frame:
        if frame.f_globals is not globals():
            frames.append(frame)
        frame = frame.f_back
    return frames


def recipient() -> tuple[int, list[FrameType]]:
    """The thread that an error made now is for, and its stack. Autograd's threads hand theirs to
    the one that started the backward pass."""
    own = threading.get_ident()
    task_id = getattr(getattr(sys.modules.get("torch"), "_C", None), "_current_graph_task_id", None)
    if task_id and task_id() != -1:
        waiting = [
            (thread, stack_from(frame))
            for thread, frame in sys._current_frames().items()
            if thread != own and frame.f_globals.get("__name__", "").startswith("torch.autograd")
        ]
        if len(waiting) == 1:
            return waiting[0]
    return own, stack_from(sys._getframe())


class Followed:
    """One error, from when it is made."""

    def __init__(self, error: BaseException) -> None:
        self.error, self.id = weakref.ref(error), id(error)
        self.thread, stack = recipient()
        self.callers = set(map(id, stack))
        self.last_catch: Catch | None = None
        self.tag: weakref.ref[object] | None = None

    def note_going(self, error: BaseException) -> None:
        """Its traceback may be kept without it. A frame takes no weak reference, but one that has
        finished has no use for a trace function, and drops that when it drops its variables."""
        caught = from_catch(error, self.callers)
        self.id, self.last_catch = 0, catch_of(caught)
        for frame in finished_frames(caught)[-1:]:
            if not is_cleared(frame):
                frame.f_trace = tag = lambda *_: None
                self.tag = weakref.ref(tag)

    def state(self) -> tuple[Catch | None, bool]:
        """Where it was caught, and whether the frames that it ended are still whole."""
        error = self.error()
        if error is None:
            return self.last_catch, bool(self.tag and self.tag())
        caught = from_catch(error, self.callers)
        frames = finished_frames(caught)
        return catch_of(caught), not all(map(is_cleared, frames)) if frames else bool(caught)


class Watch:
    def __init__(self, kind: type[BaseException]) -> None:
        self.kind = kind
        self.latest: Followed | None = None
        build = kind.__init__

        def __init__(error: BaseException, *arguments: object) -> None:
            build(error, *arguments)
            self.follow(error)

        def __del__(error: BaseException) -> None:
            if (latest := self.latest) and id(error) == latest.id:
                latest.note_going(error)

        for method in (__init__, __del__):
            setattr(kind, method.__name__, method)

    def follow(self, error: BaseException) -> None:
        before, self.latest = self.latest, Followed(error)
        # Another thread's error is no second attempt.
        if before and before.thread == self.latest.thread:
            catch, is_alive = before.state()
            if catch:
                mark_handler("handler", catch, catch[1], "alive" if is_alive else "gone")

    def mark_slip(self, fatal: BaseException) -> None:
        handled = fatal.__context__
        if not isinstance(handled, self.kind) or not self.latest or not is_slip(fatal):
            return
        caught = from_catch(handled, self.latest.callers)
        for entry in entries(fatal.__traceback__):
            if (catch := catch_of(caught)) and entry.tb_frame is caught[0].tb_frame:
                mark_handler("handler-error", catch, entry.tb_lineno, type(fatal).__name__)
                return

    def mark_miss(self, fatal: BaseException) -> None:
        error = fatal if isinstance(fatal, self.kind) else fatal.__context__
        if isinstance(error, self.kind) and (missed := missed_by(error)):
            entry, line = missed
            mark_handler("handler-miss", (entry.tb_frame.f_code, entry.tb_lineno), line, "-")

    def end(self) -> None:
        if fatal := getattr(sys, "last_value", None):
            self.mark_slip(fatal)
            self.mark_miss(fatal)
        else:
            gc.collect()  # garbage is no leak
        mark("script-end alive" if self.latest and self.latest.state()[1] else "script-end")
