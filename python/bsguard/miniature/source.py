"""Reads the program's own loops and conditions, and evaluates those parts that change nothing."""

from __future__ import annotations

import ast
import copy
import functools
import linecache
import os
import re
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

from . import loaders

NOT_THE_PROGRAMS = (
    os.path.dirname(os.__file__) + "/",
    os.path.dirname(os.path.dirname(__file__)) + "/",
    "<",
)
HARMLESS_CALLS = re.compile(r"len|int|min|max|(.*\.)?(get_rank|is_(main|master)(_process)?)")
HARMLESS_NODES = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.List, ast.Load),
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, ast.boolop, ast.operator, ast.unaryop),
    ast.cmpop,
)
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def is_programs(code: CodeType) -> bool:
    file = code.co_filename
    return not file.startswith(NOT_THE_PROGRAMS) and "-packages/" not in file


@functools.cache
def tree_of(file: str) -> ast.Module:
    try:
        return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def statements_within(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (*SCOPES, ast.expr)):
            yield child
            yield from statements_within(child)


def statements_of(code: CodeType) -> list[ast.AST]:
    """At any depth, but not those of the functions that it defines."""
    tree = tree_of(code.co_filename)
    if code.co_name == "<module>":
        return list(statements_within(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == code.co_name:
            if code.co_firstlineno == min([node.lineno, *(d.lineno for d in node.decorator_list)]):
                return list(statements_within(node))
    return []


def loops_around(frame: FrameType) -> list[ast.For | ast.While]:
    return [
        node
        for node in statements_of(frame.f_code)
        if isinstance(node, (ast.For, ast.While))
        and node.lineno <= frame.f_lineno <= (node.end_lineno or 0)
    ]


def is_harmless(expression: ast.expr) -> bool:
    return all(
        HARMLESS_CALLS.fullmatch(ast.unparse(node.func))
        if isinstance(node, ast.Call)
        else isinstance(node, HARMLESS_NODES)
        for node in ast.walk(expression)
    )


def compiled(expression: ast.expr) -> CodeType:
    return compile(ast.unparse(expression), "<condition>", "eval")


def value_of(expression: ast.expr, frame: FrameType) -> Any:
    if not is_harmless(expression):
        raise ValueError("it may have effects")
    return eval(compiled(expression), frame.f_globals, frame.f_locals)


def split(test: ast.expr) -> tuple[list[ast.expr], Callable[..., Any]]:
    """The variables and calls in it, and the test as a function of their values."""
    terms: list[ast.expr] = []

    class Splitter(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if not isinstance(node, (ast.Name, ast.Attribute, ast.Subscript, ast.Call)):
                return self.generic_visit(node)
            terms.append(node)
            return ast.Name(f"_{len(terms)}")

    body = ast.unparse(Splitter().visit(copy.deepcopy(test)))
    return terms, eval(f"lambda {', '.join(f'_{n + 1}' for n in range(len(terms)))}: {body}")


def range_of(iterable: ast.expr, frame: FrameType) -> range | None:
    """What a loop over it counts through in the real run, if that can be told."""
    try:
        name = ast.unparse(iterable.func).split(".")[-1] if isinstance(iterable, ast.Call) else ""
        arguments = getattr(iterable, "args", [])
        if name in ("range", "trange"):
            return range(*(value_of(argument, frame) for argument in arguments))
        if name in ("enumerate", "tqdm", "zip", "iter"):
            inner = range_of(arguments[0], frame)
            return range(len(inner)) if inner and name == "enumerate" else inner
        value = value_of(iterable, frame)
        for wrapped in ("iterable", "base_dataloader"):  # by tqdm, and by accelerate
            value = getattr(value, wrapped, value)
        return (
            value if isinstance(value, range) else range(loaders.real_length(value) or len(value))
        )
    except Exception:
        return None


def stop_flags(statements: list[ast.AST]) -> set[str]:
    """The variables that a loop among them may end on, as `done` in `while not done`."""
    return {
        ast.unparse(term)
        for one in statements
        if isinstance(one, ast.While) or (isinstance(one, ast.If) and leaves(one.body, set()))
        if is_harmless(one.test)
        for term in split(one.test)[0]
    }


def leaves(statements: list[ast.stmt], flags: set[str]) -> bool:
    """Whether they always end the loop that they are in, or set one of those flags."""
    return any(
        isinstance(one, (ast.Break, ast.Return, ast.Raise))
        or (
            isinstance(one, ast.Assign)
            and isinstance(getattr(one.value, "value", None), bool)
            and ast.unparse(one.targets[0]) in flags
        )
        or (isinstance(one, ast.Expr) and re.match(r"(\w+\.)?(_?exit|quit)\(", ast.unparse(one)))
        for one in statements
    )
