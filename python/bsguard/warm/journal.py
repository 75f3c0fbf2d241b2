"""The files through which trials show a parent how to start and what to import.

PLACE.imports lists the imports as they begin. PLACE.start, for src/cli/trial/warm.c, holds the
working folder, the command, an empty word and the variables, each ending with a zero."""

from __future__ import annotations

import marshal
import os
import sys

from .libraries import KNOWN

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    # The variables that the program had changed, with None for one that it removed; and sys.path.
    Setting = tuple[dict[str, str | None], list[str]]


class Listener:
    """A finder that finds nothing, and hears of each import that is not a mere look."""

    def __init__(self, on_import: Callable[[str], None]) -> None:
        self.on_import = on_import

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        asker = sys._getframe(1).f_back
        if asker and asker.f_code.co_name == "_find_and_load_unlocked":
            self.on_import(name)


def changes(before: dict[str, str]) -> dict[str, str | None]:
    now = variables()
    return {name: now.get(name) for name in {*before, *now} if before.get(name) != now.get(name)}


def raw_variables() -> dict[bytes, bytes]:
    """Comparing these takes a hundredth of the time that reading os.environ does."""
    return os.environb._data  # type: ignore[attr-defined, no-any-return]


def variables() -> dict[str, str]:
    return {os.fsdecode(name): os.fsdecode(value) for name, value in raw_variables().items()}


def set_variables(changes: dict[str, str | None]) -> None:
    for name, value in changes.items():
        if value is not None:
            os.environb[os.fsencode(name)] = os.fsencode(value)
        else:
            os.environb.pop(os.fsencode(name), None)


def has_changed_tensor_defaults() -> bool:
    """Under `with torch.device("cuda")`, even the tensors that an import makes go on the card."""
    native = getattr(sys.modules.get("torch._C"), "__dict__", {})
    modes, dtype = native.get("_len_torch_function_stack"), native.get("get_default_dtype")
    return bool(modes and dtype and (modes() or str(dtype()) != "torch.float32"))


class Writer:
    def __init__(self, place: str, command: list[str]) -> None:
        self.place, self.at_start = place, variables()
        self.start = [os.getcwd(), *command, "", *map("=".join, self.at_start.items()), ""]
        self.names: set[str] = set()
        self.last: object = None
        self.setting = ""

    def write(self, suffix: str, text: str) -> None:
        # Opened anew each time, because the program may close descriptors that it does not know.
        file = os.open(self.place + suffix, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        try:
            os.write(file, os.fsencode(text))
        finally:
            os.close(file)

    def ask_for_parent(self) -> None:
        """Only the first to ask is heard."""
        text, self.start = "\0".join(self.start), []
        if not os.path.exists(self.place + ".start"):
            self.write(f".{os.getpid()}", text)
            os.link(f"{self.place}.{os.getpid()}", self.place + ".start")

    def add(self, name: str) -> None:
        # The simulator's own modules read settings that differ from trial to trial.
        if name in self.names or name.startswith("_bsguard"):
            return
        self.names.add(name)
        try:
            if has_changed_tensor_defaults():
                return
            if self.last != (raw_variables(), sys.path):
                self.last = (raw_variables().copy(), list(sys.path))
                folders = [folder for folder in sys.path if type(folder) is str]
                self.setting = marshal.dumps((changes(self.at_start), folders)).hex()
            if name.isprintable():
                self.write(".imports", f"{self.setting} {name}\n")
            if self.start and name in KNOWN:
                self.ask_for_parent()
        except Exception:  # whatever it is, the program's import must not fail for it
            pass


def keep(place: str, command: list[str]) -> None:
    sys.meta_path.insert(0, Listener(Writer(place, command).add))


def variables_at_start(place: str) -> dict[str, str]:
    with open(place + ".start", "rb") as file:
        words = os.fsdecode(file.read()).split("\0")
    return dict(word.split("=", 1) for word in words[words.index("") + 1 : -1])


class Reader:
    def __init__(self, place: str) -> None:
        self.path, self.offset = place + ".imports", 0

    def news(self) -> Iterator[tuple[str, Setting]]:
        with open(self.path, "rb") as file:
            file.seek(self.offset)
            whole, end, _ = file.read().rpartition(b"\n")
        self.offset += len(whole + end)
        settings: dict[str, Setting] = {}
        for line in filter(None, os.fsdecode(whole).split("\n")):
            text, _, name = line.partition(" ")
            if text not in settings:
                settings[text] = marshal.loads(bytes.fromhex(text))
            yield name, settings[text]
