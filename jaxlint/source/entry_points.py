"""The ways into a file: as a script, or through its annotated functions."""

from __future__ import annotations

import ast

from jaxlint.shared import libraries
from jaxlint.source import flow, syntax
from jaxlint.source.file import SourceFile


def has_main_guard(source: SourceFile) -> bool:
    tests = (ast.unparse(s.test) for s in source.tree.body if isinstance(s, ast.If))
    return any("__name__" in test and "'__main__'" in test for test in tests)


def is_script(source: SourceFile) -> bool:
    """Whether running the file does more than define things."""
    if has_main_guard(source) or source.path.name == "__main__.py" or source.notebook:
        return True
    # A module of a package is there to be imported, whatever it sets up at the top.
    in_package = any(isinstance(s, ast.ImportFrom) and s.level for s in source.imports)
    if in_package or source.path.name == "__init__.py":
        return False
    return any(isinstance(node, ast.Call) for node in syntax.nodes_run_by(source.tree))


def functions_defined(source: SourceFile) -> list[ast.FunctionDef | ast.ClassDef]:
    return [s for s in source.tree.body if isinstance(s, ast.FunctionDef | ast.ClassDef)]


def only_defines(source: SourceFile) -> bool:
    """Whether the top level is imports, definitions and assignments, with no call for effect."""
    if source.notebook or has_main_guard(source) or not functions_defined(source):
        return False
    return not any(
        isinstance(s, ast.For | ast.While | ast.With)
        or (isinstance(s, ast.Expr) and isinstance(s.value, ast.Call))
        for s in syntax.nodes_run_by(source.tree)
    )


def computing_definitions(source: SourceFile) -> list[tuple[str, int, int, bool]]:
    """Top-level functions and classes that use JAX: name, lines, and whether the file uses it."""
    found = []
    for node in functions_defined(source):
        names = (source.aliases.get(n.id, "") for n in source.nodes_in(node, ast.Name))
        takes_arguments = isinstance(node, ast.ClassDef) or _required(node)
        if any(map(libraries.is_of_jax, names)) and takes_arguments and node.name != "main":
            found.append((node.name, node.lineno, node.end_lineno or 0, node.name in source.names))
    return found


def annotated_functions(source: SourceFile) -> list[str]:
    """Top-level functions whose required parameters all have annotations, one of them an array."""
    array_types = _array_aliases(source)

    def is_array(node: ast.AST) -> bool:
        return _is_jaxtyping(source, node) or getattr(node, "id", None) in array_types

    found = []
    for function in functions_defined(source):
        if isinstance(function, ast.FunctionDef):
            hints = [parameter.annotation for parameter in _required(function)]
            nodes = [node for hint in hints if hint for node in ast.walk(_unquoted(hint))]
            if all(hints) and any(map(is_array, nodes)):
                found.append(function.name)
    return found


def _array_aliases(source: SourceFile) -> set[str]:
    """Top-level names for jaxtyping's types, and classes with such fields."""
    names: set[str] = set()
    if not any(name.startswith("jaxtyping") for name in source.aliases.values()):
        return names
    for statement in source.tree.body:
        if isinstance(statement, ast.ClassDef):
            fields = [s.annotation for s in statement.body if isinstance(s, ast.AnnAssign)]
            if any(_is_jaxtyping(source, getattr(hint, "value", hint)) for hint in fields):
                names.add(statement.name)
        value = getattr(statement, "value", None)
        if isinstance(value, ast.Subscript) and _is_jaxtyping(source, value.value):
            stored = (n for n in ast.walk(statement) if isinstance(n, ast.Name))
            names.update(n.id for n in stored if isinstance(n.ctx, ast.Store))
    return names


def _is_jaxtyping(source: SourceFile, node: ast.AST) -> bool:
    name = source.qualified_name(node) or ""
    return name.startswith("jaxtyping.") and not name.endswith(("Array", "ArrayLike", "PyTree"))


def _required(function: ast.FunctionDef) -> list[ast.arg]:
    args, optional = function.args, flow.defaults(function)
    return [p for p in (*args.posonlyargs, *args.args, *args.kwonlyargs) if p.arg not in optional]


def _unquoted(hint: ast.expr) -> ast.AST:
    if isinstance(hint, ast.Constant) and isinstance(hint.value, str):
        return syntax.expression(hint.value) or hint
    return hint
