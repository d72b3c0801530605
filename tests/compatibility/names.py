"""The promised Python names: how they are written down, and what counts as breaking one.

Run as a script, this prints the names of whichever Meerkat that Python imports. A module's name stands on a line of its
own, and below it are lines such as these:

    LANE                                 any value
    def held(path, *, timeout=)          `=` marks an optional parameter; a coroutine has `async def`
    dataclass Wait(reason, is_passing=)  each parameter is also a field
    class BoardDown(message) < BoardUnavailable
    Job.card_id                          a property, a field or another attribute
    Lane.WORKER = 'worker'               a member of an enum
"""

import ast
import dataclasses
import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from inspect import Parameter

PACKAGES = ("loopstate", "units", "supervisor.foundation", "supervisor.agents", "supervisor.operations")
OURS = ("loopstate", "units", "supervisor")
LINE = re.compile(
    r"(?:(?P<kind>def|async def|class|dataclass) )?(?P<name>[\w.]+)"
    r"(?:\((?P<parameters>.*)\))?(?: < (?P<bases>.+))?(?: = (?P<value>.+))?"
)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


def describe_packages() -> Iterator[str]:
    for package in PACKAGES:
        inner = pkgutil.walk_packages(import_module(package).__path__, f"{package}.")
        for name in sorted([package, *(module.name for module in inner)]):
            yield name
            yield from (f"  {line}" for line in describe_module(import_module(name)))


def describe_module(module) -> Iterator[str]:
    """What a module defines or lists in ``__all__``. What it imports for its own use is not promised there."""
    for name in dict.fromkeys([*_defined_in(ast.parse(inspect.getsource(module))), *getattr(module, "__all__", ())]):
        value = getattr(module, name)
        if name.startswith("_"):
            continue
        if inspect.isclass(value) and _is_ours(value, module):
            yield from _describe_class(name, value, module)
        else:
            yield _describe(name, value)


def _defined_in(tree: ast.Module) -> Iterator[str]:
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            yield from (each.id for each in _targets(node) if isinstance(each, ast.Name))


def _targets(node: ast.Assign | ast.AnnAssign) -> list[ast.AST]:
    return [part for target in getattr(node, "targets", None) or [node.target] for part in ast.walk(target)]


def _is_ours(cls: type, module) -> bool:
    return cls.__module__ == module.__name__ or cls.__module__.partition(".")[0] in OURS


def _describe(name: str, value) -> str:
    if isinstance(value, Enum) and "." in name:
        return f"{name} = {value.value!r}"
    if callable(value) and (inspect.isfunction(inspect.unwrap(value)) or inspect.ismethod(value)):
        return f"{_kind_of_function(value)} {name}({_format(inspect.signature(value))})"
    return name


def _kind_of_function(function) -> str:
    return "async def" if inspect.iscoroutinefunction(function) else "def"


def _describe_class(name: str, cls: type, module) -> Iterator[str]:
    signature = _constructor(cls)
    bases = [base.__name__ for base in cls.__bases__ if base is not object and not base.__name__.startswith("_")]
    kind = "dataclass" if dataclasses.is_dataclass(cls) else "class"
    call = "" if signature is None else f"({_format(signature)})"
    yield f"{kind} {name}{call}{' < ' * bool(bases)}{', '.join(bases)}"

    # What a public base of ours has is listed under that base.
    owners = [cls, *(base for base in cls.__mro__[1:] if _is_ours(base, module) and base.__name__.startswith("_"))]
    listed = signature.parameters if signature and kind == "dataclass" else ()
    for member in dict.fromkeys(member for owner in owners for member in _members(owner)):
        if not member.startswith("_") and member not in listed:
            yield _describe(f"{name}.{member}", getattr(cls, member, None))


def _constructor(cls: type) -> inspect.Signature | None:
    """None where a library decides how the class is called, as for an enum, a plain exception or a pydantic model."""
    if issubclass(cls, tuple):
        return inspect.signature(cls)
    if inspect.isfunction(cls.__init__) and not cls.__init__.__module__.startswith(("enum", "pydantic", "typing")):
        return inspect.Signature(list(inspect.signature(cls.__init__).parameters.values())[1:])
    return None


def _members(cls: type) -> Iterator[str]:
    """The names in a class's own body, and those that its methods set on ``self``."""
    try:
        [body] = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
    except (OSError, TypeError):  # it is built in
        return
    yield from _defined_in(body)
    for node in ast.walk(body):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and ast.unparse(node.value) == "self":
            yield node.attr


def _format(signature: inspect.Signature) -> str:
    bare = [
        Parameter(each.name, each.kind, default=each.empty if each.default is each.empty else ...)
        for each in signature.parameters.values()
    ]
    return str(inspect.Signature(bare))[1:-1].replace("=Ellipsis", "=")


def _parse(parameters: str) -> inspect.Signature:
    return inspect.signature(eval(f"lambda {parameters.replace('=', '=...')}: None"))


def read_snapshot(text: str) -> dict[str, list[str]]:
    modules: dict[str, list[str]] = {}
    for line in text.splitlines():
        if line.startswith(" "):
            modules[next(reversed(modules))].append(line.strip())
        elif not line.startswith("#"):
            modules[line] = []
    return modules


def broken_promises(module, lines: list[str]) -> list[str]:
    """Each of the lines that ``module`` no longer keeps, with the reason."""
    return [f"{line}: {fault}" for line in lines for fault in _faults(module, **LINE.fullmatch(line).groupdict())]


def _faults(module, kind, name, parameters, bases, value) -> Iterator[str]:
    class_name, _, member = name.rpartition(".")
    owner = getattr(module, class_name, None) if class_name else module
    if owner is None:
        return  # the class's own line says that it is gone
    if not _has(owner, member):
        yield "it is gone"
        return
    found = getattr(owner, member, None)
    if value and repr(getattr(found, "value", None)) != value:
        yield "it has another value"
    if kind in ("class", "dataclass"):
        yield from _class_faults(found, kind, parameters, bases)
    elif kind and not (callable(found) and _kind_of_function(found) == kind):
        yield f"it is no longer a `{kind}`"
    elif kind:
        yield from _call_faults(_parse(parameters), inspect.signature(found))
    elif class_name and inspect.isfunction(found):
        yield "it has become a method"


def _has(owner, member: str) -> bool:
    return hasattr(owner, member) or any(member in _members(cls) for cls in getattr(owner, "__mro__", ()))


def _class_faults(cls, kind, parameters, bases) -> Iterator[str]:
    if not inspect.isclass(cls):
        yield "it is no longer a class"
        return
    for base in bases.split(", ") if bases else ():
        if base not in (each.__name__ for each in cls.__mro__):
            yield f"it no longer derives from {base}"
    if parameters is not None:
        yield from _call_faults(_parse(parameters), _constructor(cls) or inspect.signature(cls))
    if kind == "dataclass":
        fields = {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
        yield from (f"{name} is no longer a field" for name in _parse(parameters).parameters if name not in fields)


def _call_faults(old: inspect.Signature, new: inspect.Signature) -> Iterator[str]:
    """Why a call that worked with the old parameters would fail, or mean something else, with the new ones."""
    positions = [each.name for each in new.parameters.values() if each.kind in (*POSITIONAL, Parameter.VAR_POSITIONAL)]
    for position, before in enumerate(old.parameters.values()):
        now = new.parameters.get(before.name)
        if now is None:
            yield f"{before.name} is gone"
        elif now.kind != before.kind and (now.kind != Parameter.POSITIONAL_OR_KEYWORD or before.kind in VARIADIC):
            yield f"{before.name} is now {now.kind.description}"
        elif before.kind in (*POSITIONAL, Parameter.VAR_POSITIONAL) and positions.index(before.name) != position:
            yield f"{before.name} has moved"
        elif before.default is not Parameter.empty and now.default is Parameter.empty:
            yield f"{before.name} is now required"
    for now in new.parameters.values():
        if now.name not in old.parameters and now.default is Parameter.empty and now.kind not in VARIADIC:
            yield f"{now.name} is new and required"


if __name__ == "__main__":
    print(*describe_packages(), sep="\n")
