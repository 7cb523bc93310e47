"""Whether code that did not run could do JAX work. What the source leaves open could."""

from __future__ import annotations

import ast
import builtins
import enum
import re
import sys
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from jaxlint.shared import libraries
from jaxlint.shared.libraries import package_of
from jaxlint.shared.record import Frame
from jaxlint.source import flow, scopes, syntax
from jaxlint.source.callables import Callee, Expression, Resolver
from jaxlint.source.file import Function, last_name
from jaxlint.source.sources import Sources

DEEPEST_ORIGIN = 8
_STUBBED = {package_of(name) for name in libraries.REPLACEABLE} - libraries.JAX_PACKAGES
# These do no JAX work but through the functions that they are given.
_HOST_PACKAGES = libraries.UTILITIES.union(
    libraries.ARRAY_PACKAGES, _STUBBED, sys.stdlib_module_names, libraries.LAUNCHERS
)
_RUNS_ANY_CODE = frozenset("eval exec import_module instantiate run_module run_path".split())
_PLAIN_BUILTINS = frozenset("bool float format int len open range repr round str".split())
_COMPUTES = re.compile(r"jax\.(lax|nn|numpy|random|scipy)\.(?!.*(info|type|initializers))[a-z].*")
# In what is only printed, plotted or saved, these are part of the report.
_SUMMARIES = frozenset(
    """abs arange argmax argmin astype clip concatenate flatten linspace max mean median min ravel
    reshape round squeeze stack std sum transpose""".split()
)
# Methods of Python's own types, and of loggers, plots and checkpoint writers.
_HOST_METHODS = frozenset(
    """add_argument add_image add_scalar add_text append as_posix axis bar block_until_ready clear
    close copy debug dump endswith error exception exists extend finish flush format get glob grid
    hist imshow info is_dir is_file item items join keys legend log lower mkdir open plot pop read
    read_bytes read_text readline readlines resolve rstrip save savefig scatter semilogy
    set_description set_postfix set_title set_xlabel set_xlim set_ylabel set_ylim setdefault show
    sort splitlines startswith strftime strip tight_layout to_csv tobytes tolist unlink upper values
    wait_until_finished warning with_suffix write write_bytes write_scalars write_text writelines
    writerow writerows""".split()
)
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)
_Operator = ast.BinOp | ast.AugAssign | ast.Compare | ast.Subscript
_Loop = ast.For | ast.While | ast.ListComp | ast.DictComp | ast.SetComp | ast.GeneratorExp

# An expression, by its file and its end. Python starts a method call at the method's name.
Place = tuple[str, int, int]


def place_of(frame: Frame) -> Place:
    return frame.path, frame.end_line, frame.end_column


class _Origin(enum.IntEnum):
    """What an expression holds. Of several possibilities, the greatest counts."""

    PLAIN = enum.auto()
    NUMPY = enum.auto()
    UNKNOWN = enum.auto()
    JAX = enum.auto()


class _Mode(NamedTuple):
    # The expressions whose JAX work was traced.
    seen: Collection[Place]
    # The code has run, but for its branches, so what showed no JAX work has none.
    has_run: bool = False
    is_reported: bool = False


class JaxWork:
    def __init__(
        self, sources: Sources, root: Path, files: Iterable[str], has_results: bool
    ) -> None:
        """A method of an unknown object is looked for among the classes of `files`.

        Unless the run `has_results` to report, even a mean that is only printed is its work.
        """
        self._sources, self._files, self._has_results = sources, sorted(set(files)), has_results
        self.resolver = Resolver(sources, root)
        self._entered: set[tuple[ast.AST, bool]] = set()
        self._begun: Collection[ast.AST] = ()
        self._if_unsure = True
        self._start: ast.AST | None = None

    def first_in(
        self,
        code: Expression,
        seen: Collection[Place] = (),
        has_run: bool = False,
        begun: Collection[ast.AST] = (),
    ) -> Frame | None:
        """The first expression that may do JAX work not yet `seen`, apart from those `begun`."""
        self._entered, self._begun, self._if_unsure = set(), begun, True
        self._start = code.node
        found = self._search(code, _Mode(seen, has_run))
        return found.source.frame_of(found.node) if found else None

    def first_certain_in(self, code: Expression) -> Frame | None:
        """The first call that surely leads to JAX work, if every branch is taken."""
        self._entered, self._begun, self._if_unsure = set(), (), False
        found = self._search(code, _Mode(()))
        return found.source.frame_of(found.node) if found else None

    def _search(self, code: Expression, mode: _Mode) -> Expression | None:
        node = code.node
        if node in self._begun or isinstance(node, Function | ast.ClassDef):
            return None
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and self._has_results:
            mode = mode._replace(is_reported=self._is_host_call(code.at(node.value)))
        for child in syntax.children(node):
            has_run = mode.has_run and not self._may_have_skipped(code, child, mode)
            if found := self._search(code.at(child), mode._replace(has_run=has_run)):
                return found
        if not isinstance(node, ast.Call | _Operator):
            return None
        path = str(code.source.path)
        # Python 3.10 gives lines only.
        places = ((path, node.end_lineno or 0, node.end_col_offset or 0), (path, node.lineno, 0))
        was_seen = any(place in mode.seen for place in places)
        if isinstance(node, ast.Call):
            return code if self._call_works(code, node, mode, was_seen) else None
        is_new = self._if_unsure and not (was_seen or mode.has_run)
        return code if is_new and self._operator_works(code, node, mode) else None

    def _may_have_skipped(self, code: Expression, child: ast.AST, mode: _Mode) -> bool:
        """Whether `code` can have run without this part of it."""
        node = code.node
        if isinstance(node, ast.If | ast.IfExp):
            return child is not node.test
        if isinstance(node, ast.BoolOp):
            return child is not node.values[0]
        if isinstance(node, _Loop) and node is not self._start:
            # One that showed no JAX work may have had no iterations.
            path, lines = str(code.source.path), range(node.lineno, (node.end_lineno or 0) + 1)
            is_silent = not any(place[0] == path and place[1] in lines for place in mode.seen)
            is_header = child is getattr(node, "iter", None) or isinstance(child, ast.comprehension)
            return is_silent and not is_header
        return isinstance(node, ast.match_case | ast.ExceptHandler)

    def _call_works(self, code: Expression, call: ast.Call, mode: _Mode, was_seen: bool) -> bool:
        callee = self.resolver.resolve(code.at(call.func))
        if was_seen or mode.has_run:
            is_plain = callee and not callee.kinds
            return bool(
                callee and is_plain and self._works(callee, code, _Mode(mode.seen, has_run=True))
            )
        if callee:
            return self._works(callee, code, _Mode(()))
        name = code.source.qualified_name(call.func) or ""
        method = last_name(call.func)
        if mode.is_reported and method in _SUMMARIES:
            return False
        if libraries.is_of_jax(name):
            if libraries.transformation_kind(name) in libraries.TRANSFORMATIONS:
                return False  # The work is in a call of the result.
            if libraries.BOOKKEEPING.isdisjoint(name.split(".")):
                return self._if_unsure or bool(_COMPUTES.fullmatch(name))
        elif not self._is_host_call(code):
            if not name and isinstance(call.func, ast.Attribute):
                sources = map(self._sources.__getitem__, self._files)
                methods = (Expression(s, m) for s in sources for m in s.methods_named(method))
                callees = filter(None, map(self.resolver.resolve, methods))
                if any(self._works(callee, code, _Mode(())) for callee in callees):
                    return True
            if name or not isinstance(call.func, ast.Attribute) or method not in _HOST_METHODS:
                return self._if_unsure
        return self._passes_work(code, call)

    def _works(self, callee: Callee, call: Expression | None, mode: _Mode) -> bool:
        definition = callee.definition
        is_transformed = not {"launcher", "unknown"}.issuperset(callee.kinds)
        if definition is None or is_transformed or callee.is_instance:
            return not mode.has_run and (is_transformed or self._if_unsure)
        if isinstance(definition.node, ast.ClassDef):
            names = ("__init__", "__post_init__")
            found = (f for name in names for f in flow.definitions(definition.node, name))
            return any(self._works(Callee(definition.at(f)), call, mode) for f in found)
        function = self.resolver.enter(callee, call)
        key = (definition.node, mode.has_run)
        if function is None or not isinstance(function.node, Function) or key in self._entered:
            return False
        self._entered.add(key)
        return any(self._search(function.at(part), mode) for part in syntax.body_of(function.node))

    def _passes_work(self, code: Expression, call: ast.Call) -> bool:
        """Whether a call is given a function that does JAX work."""
        for argument in (part for value in syntax.arguments(call) for part in _items_of(value)):
            name = code.source.qualified_name(argument) or ""
            is_of_jax = libraries.is_of_jax(name) and call.args[:1] == [argument]
            if is_of_jax and libraries.BOOKKEEPING.isdisjoint(name.split(".")):
                return self._if_unsure
            callee = self.resolver.resolve(code.at(argument))
            if callee and not callee.is_instance and self._works(callee, None, _Mode(())):
                return True
        return False

    def _is_host_call(self, code: Expression, depth: int = DEEPEST_ORIGIN) -> bool:
        assert isinstance(code.node, ast.Call)
        function = code.node.func
        if last_name(function) in _RUNS_ANY_CODE or self.resolver.resolve(code.at(function)):
            return False
        if name := code.source.qualified_name(function):
            return package_of(name) in _HOST_PACKAGES
        if isinstance(function, ast.Attribute):
            receivers = self._values(code.at(function.value))
            return bool(receivers) and all(
                isinstance(r.node, _CONTAINERS) or self._origin(r, depth - 1) <= _Origin.NUMPY
                for r in receivers
            )
        if not isinstance(function, ast.Name) or scopes.scope_of(code.source, function):
            return False
        # A notebook has `display` among its builtins.
        return hasattr(builtins, function.id) or function.id == "display"

    def _operator_works(self, code: Expression, node: _Operator, mode: _Mode) -> bool:
        if isinstance(node, ast.Subscript):
            # A single key may be that of a pytree.
            is_index = isinstance(node.slice, ast.Tuple) and not mode.is_reported
            return is_index and self._origin(code.at(node.value)) is _Origin.JAX
        if isinstance(node, ast.Compare):
            origins = {self._origin(code.at(side)) for side in (node.left, *node.comparators)}
            is_elementwise = not isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
            return is_elementwise and origins - {_Origin.NUMPY} == {_Origin.JAX}
        sides = (
            (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        )
        lesser, greater = sorted(self._origin(code.at(side)) for side in sides)
        if isinstance(node.op, ast.MatMult):
            return greater > _Origin.NUMPY
        if mode.is_reported:
            return greater is _Origin.JAX and lesser in (_Origin.NUMPY, _Origin.JAX)
        may_broadcast = isinstance(node.op, ast.Add | ast.Sub | ast.Mult) and lesser > _Origin.PLAIN
        return greater is _Origin.JAX or (greater is _Origin.UNKNOWN and may_broadcast)

    def _origin(self, code: Expression, depth: int = DEEPEST_ORIGIN) -> _Origin:
        node = code.node
        if isinstance(node, ast.Constant | ast.JoinedStr):
            # None only holds the place of something.
            return _Origin.UNKNOWN if getattr(node, "value", "") is None else _Origin.PLAIN
        if depth <= 0:
            return _Origin.UNKNOWN
        if name := code.source.qualified_name(node):
            return _Origin.PLAIN if package_of(name) in _HOST_PACKAGES else _Origin.UNKNOWN
        if isinstance(node, ast.Call):
            return self._result(code, node, depth - 1)
        if isinstance(node, ast.Attribute) and node.attr in ("shape", "size", "ndim", "dtype"):
            return _Origin.PLAIN
        parts: list[Expression] = []
        if isinstance(node, ast.Name):
            parts = self._values(code)
        elif isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
            parts = [code.at(node.value)]
        elif isinstance(node, ast.BinOp | ast.UnaryOp | ast.List | ast.Tuple):
            parts = [code.at(c) for c in syntax.children(node) if isinstance(c, ast.expr)]
        return max((self._origin(part, depth - 1) for part in parts), default=_Origin.UNKNOWN)

    def _result(self, code: Expression, call: ast.Call, depth: int) -> _Origin:
        package = package_of(code.source.qualified_name(call.func) or "")
        if last_name(call.func) in ("item", "tolist"):
            return _Origin.PLAIN
        if package in libraries.JAX_PACKAGES:
            is_count = (last_name(call.func) or "").endswith(("_count", "_index"))
            return _Origin.PLAIN if is_count else _Origin.JAX
        if callee := self.resolver.resolve(code.at(call.func)):
            return _Origin.JAX if "jit" in callee.kinds else _Origin.UNKNOWN
        if package in libraries.OPAQUE_PACKAGES or not self._is_host_call(code, depth):
            return _Origin.UNKNOWN
        if any(self.resolver.resolve(code.at(argument)) for argument in syntax.arguments(call)):
            return _Origin.UNKNOWN  # Such as a thread, which calls its target later.
        if package:
            return _Origin.NUMPY if package in libraries.ARRAY_PACKAGES else _Origin.PLAIN
        if isinstance(call.func, ast.Attribute):
            return self._origin(code.at(call.func.value), depth)
        return _Origin.PLAIN if last_name(call.func) in _PLAIN_BUILTINS else _Origin.UNKNOWN

    def _values(self, code: Expression) -> list[Expression]:
        """What a name may stand for, or any other expression itself. Empty if that is unknown."""
        name = code.node
        if not isinstance(name, ast.Name) or name.id in code.source.aliases:
            return [code]
        values = flow.assigned_values(code.source, name)
        if values := values or list(flow.values_from_blocks(code.source, name)):
            return [code.at(value) for value in values]
        passed = self.resolver.value_of(code, name)
        return [passed] if passed else []


def _items_of(value: ast.expr) -> list[ast.expr]:
    if isinstance(value, ast.Dict):
        return value.values
    return value.elts if isinstance(value, ast.List | ast.Tuple) else [value]
