"""A Python file as what its code says: the same on every Python, whatever its comments and layout."""

import ast
from collections.abc import Iterator
from types import CodeType
from typing import Any

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "remove", "discard", "pop")
_UNSAID = ("annotation", "returns", "type_comment", "type_params", "kind", "ctx", "simple")


class Syntax:
    def __init__(self, text: str) -> None:
        tree = ast.parse(text)
        self._functions: dict[int, list[Function]] = {}
        self.classes: dict[str, ast.ClassDef] = {}
        # The statements at the top of the file that give each name its value; "*" for star imports.
        self.bindings: dict[str, list[ast.stmt]] = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                self.classes[node.name] = node
            elif isinstance(node, Function):
                first = getattr(node, "decorator_list", None) or [node]
                self._functions.setdefault(first[0].lineno, []).append(node)
        for statement, names in _top_statements(tree):
            for name in names:
                self.bindings.setdefault(name, []).append(statement)

    def function(self, code: CodeType) -> Function | None:
        """Of several lambdas on a line, the one whose body holds the most of the code's instructions."""
        found = self._functions.get(code.co_firstlineno, [])
        found = [node for node in found if getattr(node, "name", "<lambda>") == code.co_name]
        starts = {(line, column) for line, _, column, end in code.co_positions() if end}

        def held(node: Function) -> int:
            body = node.body if isinstance(node, ast.Lambda) else node
            first, last = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
            return sum(first <= start < last for start in starts)

        # Inner lambdas come later in the list, and win a tie.
        return max(reversed(found), key=held, default=None)


def _top_statements(node: ast.AST, tests: tuple[ast.expr, ...] = ()) -> Iterator[tuple[ast.stmt, set[str]]]:
    """Each with the names that it binds, and wrapped in the `if` tests that choose it.

    What a loop goes over is left out: it is often the table of all the cases.
    """
    tests += (node.test,) if isinstance(node, ast.If) else ()
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.withitem) and child.optional_vars:
            yield ast.Assign([child.optional_vars], child.context_expr), _roots(child.optional_vars)
        elif hasattr(child, "body") and not isinstance(child, (*_DEFINITIONS, ast.expr)):
            yield from _top_statements(child, tests)
        elif isinstance(child, ast.stmt):
            is_bare = not tests or isinstance(child, ast.Import | ast.ImportFrom)
            yield child if is_bare else ast.If(ast.Tuple(list(tests), ast.Load()), [child], []), _bound(child)


def _bound(statement: ast.stmt) -> set[str]:
    """`LIMITS["a"] = 1` and `WORDS.append("a")` count, as well as plain assignments."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.Import(names) | ast.ImportFrom(names=names):
            return {alias.asname or alias.name.partition(".")[0] for alias in names}
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in _MUTATORS:
            return _roots(owner)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", ast.Pass())]
    return {name for target in targets for name in _roots(target)}


def _roots(target: ast.AST) -> set[str]:
    match target:
        case ast.Name(name):
            return {name}
        case ast.Attribute(owner) | ast.Subscript(owner) | ast.Starred(owner):
            return _roots(owner)
        case ast.Tuple(parts) | ast.List(parts):
            return {name for part in parts for name in _roots(part)}
    return set()


def dotted_names(node: ast.AST) -> set[str]:
    """The names that `node` takes from outside itself, such as `LIMIT` and `helpers.count`."""
    used: set[str] = set()
    own: set[str] = set()
    pending = [node]
    while pending:
        part = pending.pop()
        if isinstance(part, ast.arg):
            own.add(part.arg)
        elif isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
            own.add(part.id)
        elif dotted := _dotted(part):
            used.add(dotted)
        else:
            fields = (value for field, value in ast.iter_fields(part) if field not in _UNSAID)
            values = (item for value in fields for item in (value if isinstance(value, list) else [value]))
            pending += (value for value in values if isinstance(value, ast.AST))
    shadowed = own if isinstance(node, Function) else set()
    return {name for name in used if name.partition(".")[0] not in shadowed}


def _dotted(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def meaning(node: Any) -> Any:
    """Plain data, without docstrings, annotations, or the empty fields that newer Pythons add."""
    match node:
        case list():
            return [meaning(item) for item in node if not _says_nothing(item)]
        case ast.Constant(value):
            return ascii(value)
        case ast.JoinedStr(values):
            # Pythons split the literal parts of an f-string in different places.
            parts = (str(v.value) if isinstance(v, ast.Constant) else [meaning(v)] for v in values)
            return ["f", *(piece for part in parts for piece in part)]
        case ast.AnnAssign(target, value=ast.expr() as value):
            return meaning(ast.Assign([target], value))
        case ast.AST():
            fields = ((field, value) for field, value in ast.iter_fields(node) if field not in _UNSAID)
            return [type(node).__name__, *([f, said] for f, value in fields if (said := meaning(value)))]
    return node


def _says_nothing(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
