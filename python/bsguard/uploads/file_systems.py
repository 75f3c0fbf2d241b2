"""Writes through fsspec go to a local store, and are read back from there."""

from __future__ import annotations

import functools
import re
import shutil
from collections.abc import Callable
from types import MethodType
from typing import Any

from .store import Store

# These are on this machine, or write through another file system.
LEFT_ALONE = {
    *("file", "local", "memory", "abstract", "data", "dir", "generic", "asyncwrapper", "reference"),
    *("zip", "tar", "libarchive", "blockcache", "cached", "filecache", "simplecache"),
}
# fsspec's own plain forms of these come down to the methods of Covered.
WRITING = ("put", "put_file", "pipe", "touch", "rm", "copy", "mv")
READING = (
    *("cat", "cat_file", "cat_ranges", "get", "get_file", "exists", "isfile", "isdir", "size"),
    *("find", "glob", "walk", "du", "expand_path"),
)
OWN = (
    "open",
    "_open",
    "info",
    "ls",
    "pipe_file",
    "cp_file",
    "rm_file",
    "mkdir",
    "makedirs",
    "rmdir",
)


def listed(paths: Any) -> list[Any]:
    return list(paths) if isinstance(paths, (list, tuple, set)) else [paths]


class Covered:
    """Takes the place of one file system's methods."""

    def __init__(self, system: Any, plain: Any) -> None:
        self.system, self.plain = system, plain
        self.store = Store(listed(system.protocol)[0])
        self.real = {name: getattr(system, name) for name in (*OWN, *READING)}
        for name in OWN:
            setattr(system, name, getattr(self, name))
        for name in WRITING:
            setattr(system, name, MethodType(getattr(plain, name), system))
        for name in READING:
            setattr(system, name, self.reader(name))
        if system.async_impl:
            self.cover_coroutines()

    def key(self, path: Any) -> str:
        return str(self.system._strip_protocol(path))

    def is_changed(self, paths: Any) -> bool:
        keys = [re.sub(r"[^/]*[*?[].*", "", self.key(path)) for path in listed(paths)]
        return any(map(self.store.has_changed, keys))

    def reader(self, name: str) -> Callable[..., Any]:
        """What nobody has written to is read as fast as ever."""

        def call(*args: Any, **kwargs: Any) -> Any:
            paths = args[0] if args else kwargs.get("path") or kwargs.get("rpath") or []
            if self.is_changed(paths):
                return getattr(self.plain, name)(self.system, *args, **kwargs)
            return self.real[name](*args, **kwargs)

        return call

    def open(self, path: Any, mode: str = "rb", *args: Any, **kwargs: Any) -> Any:
        if mode in ("r", "rb", "rt") and not self.is_changed(path):
            return self.real["open"](path, mode, *args, **kwargs)
        return self.plain.open(self.system, path, mode, *args, **kwargs)

    def _open(self, path: Any, mode: str = "rb", *args: Any, **kwargs: Any) -> Any:
        from fsspec.implementations.local import LocalFileSystem

        key = self.key(path)
        if mode == "rb" and not self.store.holds(key):
            if self.store.hides(key):
                raise FileNotFoundError(path)
            return self.real["_open"](path, mode, *args, **kwargs)
        if mode[0] in "ar" and not self.store.holds(key) and self.system.isfile(path):
            self.cp_file(path, path)
        autocommit = kwargs.get("autocommit", True)
        return LocalFileSystem()._open(str(self.store.to_write(key)), mode, autocommit=autocommit)

    def local_info(self, key: str) -> dict[str, Any]:
        status, kind = (
            self.store.place(key).stat(),
            "file" if self.store.holds(key) else "directory",
        )
        return {"name": key, "size": status.st_size, "type": kind, "mtime": status.st_mtime}

    def info(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        key = self.key(path)
        if self.store.place(key).exists():
            return self.local_info(key)
        if self.store.hides(key):
            raise FileNotFoundError(path)
        return self.real["info"](path, *args, **kwargs)

    def ls(self, path: Any, *args: Any, **kwargs: Any) -> Any:
        key = self.key(path)
        if not self.store.has_changed(key):
            return self.real["ls"](path, *args, **kwargs)
        place = self.store.place(key)
        try:
            remote = [] if place.is_file() else self.real["ls"](path, detail=True)
        except FileNotFoundError:
            if not place.exists():
                raise
            remote = []
        found = {one["name"]: one for one in remote if not self.store.hides(one["name"])}
        names = [f"{key.rstrip('/')}/{one.name}" for one in place.glob("*")]
        found.update({name: self.local_info(name) for name in names + [key] * place.is_file()})
        default = getattr(self.real["ls"], "__wrapped__", self.real["ls"]).__defaults__ or [True]
        is_detailed = args[0] if args else kwargs.get("detail", default[0])
        return list(found.values() if is_detailed else found)

    def pipe_file(self, path: Any, value: bytes = b"", *_: Any, **kwargs: Any) -> None:
        self.store.to_write(self.key(path)).write_bytes(kwargs.get("data", value))

    def cp_file(self, source: Any, target: Any, **_: Any) -> None:
        if self.system.isdir(source):
            return self.mkdir(target)
        with self.open(source) as old, self.store.to_write(self.key(target)).open("wb") as new:
            shutil.copyfileobj(old, new)

    def rm_file(self, path: Any, **_: Any) -> None:
        self.store.remove(self.key(path))

    def mkdir(self, path: Any, *_: Any, **__: Any) -> None:
        self.store.place(self.key(path)).mkdir(parents=True, exist_ok=True)

    makedirs, rmdir = mkdir, rm_file

    def cover_coroutines(self) -> None:
        import asyncio

        def remove(paths: Any, *_: Any, **__: Any) -> None:
            for path in listed(paths):
                self.rm_file(path)

        def move(source: Any, target: Any, **_: Any) -> None:
            self.cp_file(source, target)
            self.rm_file(source)

        real_read = self.system._cat_file

        async def read(path: Any, start: Any = None, end: Any = None, **kwargs: Any) -> Any:
            if self.store.holds(self.key(path)):
                return self.store.place(self.key(path)).read_bytes()[start:end]
            return await real_read(path, start=start, end=end, **kwargs)

        self.system._cat_file = read
        own = {name: getattr(self.system, name) for name in ("pipe_file", "put_file", "touch")}
        own.update(cp_file=self.cp_file, mv_file=move, rm=remove, rm_file=remove)
        own.update(mkdir=self.mkdir, makedirs=self.mkdir, rmdir=self.rmdir)
        for name, method in own.items():
            setattr(self.system, f"_{name}", functools.partial(asyncio.to_thread, method))


def cover(module: Any) -> None:
    maker = type(module.AbstractFileSystem)
    make = maker.__call__

    def call(kind: Any, *args: Any, **kwargs: Any) -> Any:
        system = make(kind, *args, **kwargs)
        is_remote = not LEFT_ALONE.intersection(listed(system.protocol)) and not any(
            hasattr(system, inner) for inner in ("fo", "sync_fs")
        )
        if is_remote and "_bsguard" not in vars(system):
            system._bsguard = Covered(system, module.AbstractFileSystem)
        return system

    maker.__call__ = call
