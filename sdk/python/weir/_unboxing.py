"""Recompiles a simple function to work on frozen values, since making objects is most of what such a function costs.

    def add(total: Count, next: Count) -> Count:        def add(total, next):
        return Count(total.word, total.n + next.n)          return (total[0], total[1] + next[1])

This happens only where no code could tell the difference. The lines stay where they were, so traces do too.
"""

import ast
import dataclasses
import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple, TypeGuard

from weir._values.objects import takes_fields_in_order
from weir._values.types import Type

# With one of these, a name may mean something else than it seems to, or a result may come from elsewhere.
_OPAQUE_SYNTAX = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, ast.YieldFrom)
_OPAQUE_NAMES = {"locals", "vars", "dir", "eval", "exec", "breakpoint"}


class Unboxed(NamedTuple):
    function: Any
    # The types that remain to be converted. None stands for what passes as it is.
    takes: Sequence[Type | None]
    gives: Type | None
    # For each parameter, the places of the fields that are known to be of no use to it.
    unread: Sequence[set[int]]


def unbox(function: Any, takes: Sequence[Type | None], gives: Type | None, gives_many: bool) -> Unboxed:
    unchanged = Unboxed(function, takes, gives, [set() for _ in takes])
    definition = _definition(function)
    if definition is None:
        return unchanged
    nodes = [node for statement in definition.body for node in ast.walk(statement)]
    names = [name for name in inspect.signature(function).parameters if name != "config"]
    records = {name: it for name, it in zip(names, takes, strict=True) if _is_only_data(it)}

    results: list[ast.expr | None] = []
    changes: dict[ast.expr, ast.expr] = {}
    is_generator = inspect.isgeneratorfunction(function)
    if _is_only_data(gives) and gives_many == is_generator and (is_generator or _always_leaves(definition.body)):
        exits = [node for node in nodes if isinstance(node, ast.Yield | ast.Return)]
        results = [it for node in exits if isinstance(node, ast.Yield) == gives_many for it in _branches(node.value)]
        for result in results:
            if isinstance(result, ast.Name) and records.get(result.id) == gives:
                if _reads(result.id, gives, nodes, results) is not None:
                    changes[result] = result
            elif result and (made := _as_tuple(result, gives, function)):
                changes[result] = made
    if len(changes) < len(results):
        results, changes = [], {}

    unread: dict[str, set[int]] = {}
    for name, declared in records.items():
        if (reads := _reads(name, declared, nodes, results if declared == gives else [])) is not None:
            is_given = any(isinstance(result, ast.Name) and result.id == name for result in results)
            used = {node.attr for node in reads}
            unread[name] = {at for at, part in enumerate(declared.parts) if not is_given and part.attribute not in used}
            changes.update(reads.items())
    if not changes:
        return unchanged
    remaining = [None if name in unread else it for name, it in zip(names, takes, strict=True)]
    compiled = _compiled(function, definition, changes)
    return Unboxed(compiled, remaining, None if results else gives, [unread.get(name, set()) for name in names])


def _definition(function: Any) -> ast.FunctionDef | None:
    """The source of a function that stands at the top of its file, with no wrapper."""
    if type(function) is not FunctionType or hasattr(function, "__wrapped__") or function.__closure__:
        return None
    try:
        lines, first = inspect.getsourcelines(function)
        (definition,) = ast.parse("\n" * (first - 1) + "".join(lines)).body
    except (OSError, SyntaxError, ValueError):
        return None
    if not isinstance(definition, ast.FunctionDef) or definition.name != function.__code__.co_qualname:
        return None
    for node in (node for statement in definition.body for node in ast.walk(statement)):
        if isinstance(node, _OPAQUE_SYNTAX) or (isinstance(node, ast.Name) and node.id in _OPAQUE_NAMES):
            return None
    return definition


def _is_only_data(declared: Type | None) -> TypeGuard[Type]:
    """Whether it is a dataclass of scalars in which making one, or reading a field, runs none of the user's code."""
    if declared is None or not declared.is_record or any(part.type.parts for part in declared.parts):
        return False
    cls: Any = declared.cls
    if (
        not dataclasses.is_dataclass(declared.cls)
        or type(declared.cls) is not type
        or not takes_fields_in_order(declared)
    ):
        return False
    defaults = [inspect.getattr_static(cls, part.attribute, None) for part in declared.parts]
    return (
        _is_generated(cls.__init__)
        and (cls.__setattr__ is object.__setattr__ or _is_generated(cls.__setattr__))
        and all(getattr(cls, name) is getattr(object, name) for name in ("__new__", "__getattribute__"))
        and not any(hasattr(cls, name) for name in ("__post_init__", "__del__"))
        and not any(_has_behaviour(it) for it in defaults)
    )


def _has_behaviour(default: object) -> bool:
    return not isinstance(default, MemberDescriptorType) and (
        hasattr(default, "__get__") or hasattr(default, "__set__")
    )


def _is_generated(method: Any) -> bool:
    """Whether `dataclass` wrote it."""
    return isinstance(method, FunctionType) and method.__code__.co_filename == "<string>"


def _always_leaves(body: list[ast.stmt]) -> bool:
    """Whether it is plain that no way through a body ends without `return` or `raise`."""
    if body and isinstance(last := body[-1], ast.If):
        return _always_leaves(last.body) and _always_leaves(last.orelse)
    return bool(body) and isinstance(body[-1], ast.Return | ast.Raise)


def _branches(result: ast.expr | None) -> Iterator[ast.expr | None]:
    if isinstance(result, ast.IfExp):
        yield from _branches(result.body)
        yield from _branches(result.orelse)
    else:
        yield result


def _as_tuple(result: ast.expr, declared: Type, function: FunctionType) -> ast.expr | None:
    """The tuple for a call of the record's class that gives every field, in order."""
    if not isinstance(result, ast.Call) or not isinstance(result.func, ast.Name):
        return None
    name, code = result.func.id, function.__code__
    if function.__globals__.get(name) is not declared.cls or name in code.co_varnames + code.co_cellvars:
        return None
    fields = [*result.args, *(keyword.value for keyword in result.keywords)]
    if len(fields) != len(declared.parts) or any(isinstance(field, ast.Starred) for field in fields):
        return None
    if [keyword.arg for keyword in result.keywords] != [part.attribute for part in declared.parts[len(result.args) :]]:
        return None
    return ast.Tuple(fields, ast.Load())


def _reads(
    name: str, declared: Type, nodes: list[ast.AST], results: Sequence[ast.expr | None]
) -> dict[ast.Attribute, ast.expr] | None:
    """A subscript for each reading of a parameter's field, unless it has any other use than that and `results`."""
    places = {part.attribute: at for at, part in enumerate(declared.parts)}
    uses = {node for node in nodes if isinstance(node, ast.Name) and node.id == name}
    reads: dict[ast.Attribute, ast.expr] = {}
    others = uses.difference(results)
    for node in nodes:
        # `except`, `import` and `case` bind names too.
        if name in (getattr(node, "name", None), getattr(node, "asname", None), getattr(node, "rest", None)):
            return None
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value in uses:
            if not isinstance(node.ctx, ast.Load) or node.attr not in places:
                return None
            reads[node] = ast.Subscript(node.value, ast.Constant(places[node.attr]), ast.Load())
            others.remove(node.value)
        if isinstance(node, ast.MatchValue | ast.MatchMapping) and not uses.isdisjoint(ast.walk(node)):
            return None
    return None if others else reads


def _compiled(function: FunctionType, definition: ast.FunctionDef, changes: dict[ast.expr, ast.expr]) -> FunctionType:
    class Rewriter(ast.NodeTransformer):
        def visit(self, node: Any) -> Any:
            return self.generic_visit(ast.copy_location(changes[node], node) if node in changes else node)

    # With only names for parameters, defining it again evaluates no decorator, default or hint.
    parameters = ", ".join(inspect.signature(function).parameters)
    module = ast.parse("\n" * (definition.lineno - 1) + f"def {definition.name}({parameters}): pass")
    vars(module.body[0])["body"] = [Rewriter().visit(statement) for statement in definition.body]
    defined: dict[str, FunctionType] = {}
    code = compile(ast.fix_missing_locations(module), function.__code__.co_filename, "exec")
    exec(code, function.__globals__, defined)  # noqa: S102
    return defined[definition.name]
