"""The name resolver, against Python's own symbol tables."""

import argparse
import ast
import dataclasses
import functools
import symtable
from pathlib import Path

import pytest

from jaxlint.source import flow, scopes
from jaxlint.source.callables import Expression, Resolver
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources
from jaxlint.source.syntax import Comprehension

AWKWARD = """
import os.path, json as j
from a import b as c, d
x = y = 0
def outer(p, /, q=x, *rest, k: y = lambda z=x: z + y, **more) -> c:
    x: int
    hidden = made = None
    def middle():
        global hidden
        def inner():
            nonlocal made, total
            made = total = hidden
            return x, p
        hidden = 1
    def nearer():
        made = 1
        def inner():
            nonlocal made
            made += 1
    sums = list(list((total := total + a) for a in a) for a in q if (last := a))
    class Holder(p, metaclass=q):
        p = 1
        own = list(p for _ in p)
        @p
        def method(self, given=p):
            return p, own, last
    return lambda: (own := 1) + own
async def blocks(items):
    global fresh, seen
    async with items as (first, *others), d as items.attribute:
        async for fresh in others:
            del first
    try:
        import numpy.linalg
    except OSError as error:
        print(error, numpy, fresh, any((seen := item) for item in items), seen)
    match items:
        case [head, *tail] | {"k": head, **tail} if head:
            return tail
        case c(x=y) as whole:
            return x, y, whole
class Settings:
    global on_class
    on_class = x
    x = x
"""


class _AsGenerators(ast.NodeTransformer):
    """Since Python 3.12, only this kind of comprehension has a symbol table."""

    def visit(self, node):
        node = self.generic_visit(node)
        if isinstance(node, ast.DictComp):
            return ast.GeneratorExp(ast.Tuple([node.key, node.value]), node.generators)
        is_comprehension = isinstance(node, Comprehension)
        return ast.GeneratorExp(node.elt, node.generators) if is_comprehension else node


def source_of(text):
    return SourceFile(Path("a.py"), text.encode())


def described(table, around=()):
    """Each scope's own names, and how many scopes out each name that it reads is bound."""
    symbols = [s for s in table.get_symbols() if s.get_name() not in (".0", "__class__")]
    reads = set()
    for symbol in filter(symtable.Symbol.is_referenced, symbols):
        name, distance = symbol.get_name(), len(around)
        if symbol.is_free():
            distance = next(
                i
                for i, outer in enumerate(around, 1)
                if isinstance(outer, symtable.Function) and name in outer.get_locals()
            )
        reads.add((name, 0 if symbol.is_local() and not symbol.is_declared_global() else distance))
    own = [s.get_name() for s in symbols if s.is_local() and not s.is_declared_global()]
    yield sorted(own) if around else [], sorted(reads)
    for child in table.get_children():
        yield from described(child, (table, *around))


def resolved(source, scope, around=()):
    nodes, outwards = list(scopes.own_nodes(scope)), [scope, *around]
    reads = {
        (node.id, outwards.index(scopes.scope_of(source, node) or source.tree))
        for node in nodes
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
    }
    yield sorted(scopes.bindings(scope)) if around else [], sorted(reads)
    for inner in (node for node in nodes if isinstance(node, scopes.Scope)):
        yield from resolved(source, inner, outwards)


@pytest.mark.parametrize("module", [None, argparse, dataclasses, functools])
def test_names_resolve_as_in_python(module):
    tree = ast.parse(Path(module.__file__).read_text() if module else AWKWARD)
    # A class renames the private names in it, which changes no name's scope.
    text = ast.unparse(_AsGenerators().visit(tree)).replace("__", "_x_")
    source = source_of(text)
    expected = sorted(described(symtable.symtable(text, "a.py", "exec")))
    assert sorted(resolved(source, source.tree)) == expected


def test_a_binding_from_an_inner_scope_counts_for_the_variable_that_it_sets():
    source = source_of(AWKWARD)
    outer = scopes.bindings(source.functions_named("outer")[0])
    assert [len(outer[name]) for name in ("hidden", "made", "total", "last")] == [1, 2, 2, 1]
    assert set(scopes.bindings(source.tree)) == set(
        "os j c d x y outer blocks Settings hidden fresh seen on_class".split()
    )


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("v = 1\nv = 2\nuse(v)\nv = 3", ["2"]),
        ("v = 1\nif c:\n v = 2\nuse(v)", ["2", "1"]),
        ("v = 1\ndef f():\n use(v)\nv = 2", ["1", "2"]),
        ("v = 1\ndef f():\n for v in c:\n  use(v)", []),
        ("v = 1\n[use(v) for v in c]", []),
        ("v = 1\ndef f():\n global v\n v = 2\ndef g():\n use(v)", ["1", "2"]),
        ("v = 1\ndef f(v=use(v)):\n pass", ["1"]),
        ("a, (v, b) = 1, (2, 3)\nuse(v)", ["2"]),
        ("a, v = c\nuse(v)", ["*c"]),
    ],
)
def test_assigned_values(code, values):
    source = source_of(code)
    name = source.calls_of("use")[0].args[0]
    assert [ast.unparse(value) for value in flow.assigned_values(source, name)] == values


def test_each_function_has_its_own_imports(tmp_path):
    files = {
        "__init__": "",
        "one": "def step(): pass",
        "two": "def step(): pass",
        "main": "def f():\n from .one import step\n step()\n"
        "def g():\n from . import two\n from .two import step\n step(), two.step()",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.py").write_text(text)
    resolver = Resolver(Sources(), tmp_path)
    source = resolver.sources[tmp_path / "main.py"]
    callees = [resolver.resolve(Expression(source, c.func)) for c in source.calls_of("step")]
    assert [callee.definition.source.path.stem for callee in callees] == ["one", "two", "two"]
