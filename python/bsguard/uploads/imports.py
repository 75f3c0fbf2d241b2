"""Carries out the table as the program imports the tools in it."""

from __future__ import annotations

import os

TYPE_CHECKING = False  # importing typing would double the time that Python takes to start
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

FOLDER_VARIABLE = "BSGUARD_UPLOADS"
FIRST_FOLDER = os.environ.get(FOLDER_VARIABLE, "")


def folder() -> str:
    """A warm trial has another than its parent had."""
    return os.environ.get(FOLDER_VARIABLE, FIRST_FOLDER)


def read_table() -> list[list[str]]:
    with open(os.path.join(os.path.dirname(__file__), "table.txt"), encoding="ascii") as file:
        return [line.split() for line in file if line.strip() and not line.startswith("#")]


ROWS = read_table()


def apply_variables(tool: str) -> None:
    for own, verb, name, *value in ROWS:
        if own == tool and verb == "set":
            os.environ[name] = value[0].replace("{folder}", folder())
        elif own == tool and verb == "unset":
            os.environ.pop(name, None)


def forced(function: Any, tool: str, words: list[str]) -> Any:
    import ast
    import functools
    import inspect

    if isinstance(function, (classmethod, staticmethod)):
        return type(function)(forced(function.__func__, tool, words))
    parameters = inspect.signature(function).parameters
    places = [name for name, one in parameters.items() if one.kind <= one.POSITIONAL_OR_KEYWORD]
    values = {word.partition("=")[0]: ast.literal_eval(word.partition("=")[2]) for word in words}

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        apply_variables(tool)
        given = list(args)
        for name, value in values.items():
            value = value.replace("{folder}", folder()) if isinstance(value, str) else value
            if name in places[: len(given)]:
                given[places.index(name)] = value
            elif name in parameters or name in kwargs:
                kwargs[name] = value
        return function(*given, **kwargs)

    return call


def patch(module: Any, tool: str, verb: str, target: str, words: list[str]) -> None:
    """A release that lacks the name has nothing there to stop."""
    *path, name = target.partition(":")[2].split(".")
    owner = module
    for step in path:
        owner = getattr(owner, step, None)
    if owner is None or not hasattr(owner, name):
        return
    if verb == "empty":
        getattr(owner, name).clear()
    elif verb == "skip":
        for method in words:
            if hasattr(getattr(owner, name), method):
                setattr(getattr(owner, name), method, lambda *_, **__: None)
    else:
        setattr(owner, name, forced(vars(owner).get(name, getattr(owner, name)), tool, words))


def begin(load: Callable[[str], Any]) -> Callable[[str], Callable[[Any], None] | None]:
    tools = {row[0] for row in ROWS}
    patches: dict[str, list[list[str]]] = {}
    for row in ROWS:
        if row[1] in ("force", "skip", "empty", "cover"):
            patches.setdefault(row[2].partition(":")[0], []).append(row)

    def action_for(name: str) -> Callable[[Any], None] | None:
        if name in tools:
            apply_variables(name)

        def act(module: Any) -> None:
            for tool, verb, target, *words in patches[name]:
                if verb == "cover":
                    load(words[0]).cover(module)
                else:
                    patch(module, tool, verb, target, words)

        return act if name in patches else None

    return action_for
