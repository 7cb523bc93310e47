"""Mistakes that can be planted in any training script, as edits found from its syntax tree.

In an edited script, each line that its author might change to undo the mistake ends in `HERE`.
"""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

HERE = "  # planted"
IMPORTS = "import time, jax, numpy"
GRADIENTS = ("grad", "value_and_grad", "filter_grad", "filter_value_and_grad")
JITS = ("jit", "filter_jit")
CHECKPOINTS = {"nnx": "nnx.remat", "eqx": "eqx.filter_checkpoint"}
# What a probe prints for a variable that holds a batch of floats.
PROBE = re.compile(r"batch of floats: (\d+)")


def _last_name(node: ast.AST) -> str | None:
    return getattr(node, "attr", None) or getattr(node, "id", None)


def _mention(node: ast.AST, names: tuple[str, ...]) -> ast.AST | None:
    return next((part for part in ast.walk(node) if _last_name(part) in names), None)


class Script:
    """The parts of a script, in a text that has one line for each simple statement."""

    def __init__(self, text: str) -> None:
        tree = ast.parse(text)
        futures = [i for i, s in enumerate(tree.body) if getattr(s, "module", "") == "__future__"]
        tree.body.insert(futures[-1] + 1 if futures else 0, ast.parse(IMPORTS).body[0])
        self.text = ast.unparse(tree) + "\n"
        self.tree = ast.parse(self.text)
        self.functions = [n for n in ast.walk(self.tree) if isinstance(n, ast.FunctionDef)]
        # An assignment of `loss` that a probe has shown to give a batch of floats.
        self.activation: ast.Assign | None = None

    def _applications(self, within: ast.AST) -> Iterator[tuple[ast.expr, ast.FunctionDef]]:
        """Each call or decorator that differentiates a function of this file for `within`."""
        for call in (node for node in ast.walk(within) if isinstance(node, ast.Call)):
            is_gradient = _last_name(call.func) in GRADIENTS and call.args
            name = _last_name(call.args[0] if is_gradient else call.func)
            for function in (f for f in self.functions if f.name == name):
                decorators = [d for d in function.decorator_list if _mention(d, GRADIENTS)]
                yield from ((node, function) for node in ([call] if is_gradient else decorators))

    @cached_property
    def _training(self) -> tuple[ast.FunctionDef, ast.expr, ast.expr, ast.FunctionDef]:
        for function in self.functions:
            for jit in (d for d in function.decorator_list if _mention(d, JITS)):
                for gradient, loss in self._applications(function):
                    return function, jit, gradient, loss
        raise LookupError("no jitted function differentiates another of this file")

    step = property(lambda self: self._training[0])
    jit = property(lambda self: self._training[1])
    gradient = property(lambda self: self._training[2])
    loss = property(lambda self: self._training[3])

    @property
    def call_of_step(self) -> tuple[ast.stmt, ast.Call]:
        """A statement of a loop that does no more than call the step."""
        for loop in (n for n in ast.walk(self.tree) if isinstance(n, ast.For | ast.While)):
            for statement in loop.body:
                call = getattr(statement, "value", None)
                if isinstance(call, ast.Call) and _last_name(call.func) == self.step.name:
                    return statement, call
        raise LookupError("no loop calls the step")

    @property
    def computed_from_parameters(self) -> Iterator[ast.Assign]:
        derived = (self.loss.args.args[0].arg,)
        for statement in self.loss.body:
            if isinstance(statement, ast.Assign) and _mention(statement.value, derived):
                derived += tuple(filter(None, map(_last_name, ast.walk(statement.targets[0]))))
                if isinstance(_first_target(statement), ast.Name):
                    yield statement

    def probed(self) -> str:
        def probe(statement: ast.Assign) -> str:
            name = ast.unparse(_first_target(statement))
            test = f"isinstance({name}, jax.Array) and {name}.dtype.kind == 'f' and {name}.ndim"
            return (
                f"@\nif {test} and len({name}) > 1: print('batch of floats:', {statement.lineno})"
            )

        return self.edited({s.lineno: probe(s) for s in self.computed_from_parameters})

    def edited(self, changes: dict[int, str]) -> str:
        """Each change replaces a line. In it, `@` alone is that line, and a last `!` is `HERE`."""
        lines = self.text.split("\n")
        for number, change in changes.items():
            old = lines[number - 1].lstrip()
            new = re.sub(r"(?m)^@(?=!?$)", lambda _, old=old: old, change)
            indent = lines[number - 1].removesuffix(old)
            lines[number - 1] = textwrap.indent(re.sub(r"(?m)!$", HERE, new), indent)
        return "\n".join(lines)

    def replacing(self, node: ast.AST, code: str) -> str:
        """The line of `node`, with `code` in its place."""
        line = self.text.split("\n")[node.lineno - 1].encode()
        return (
            (line[: node.col_offset] + code.encode() + line[node.end_col_offset :]).decode().strip()
        )


def _first_target(statement: ast.Assign) -> ast.expr:
    return getattr(statement.targets[0], "elts", statement.targets)[0]


@dataclass(frozen=True)
class Mistake:
    name: str
    rule: str
    # Gives the changes for `Script.edited`. Raises `LookupError` where there is no place for it.
    changes: Callable[[Script], dict[int, str]]


def in_the_loss(code: str, at_top: str = "") -> Callable[[Script], dict[int, str]]:
    """`V` is an activation of the model."""

    def changes(script: Script) -> dict[int, str]:
        if script.activation is None:
            raise LookupError("the loss has no variable for a batch of floats")
        name = ast.unparse(_first_target(script.activation))
        top = script.text.split("\n").index(IMPORTS) + 1
        return {top: f"@\n{at_top}", script.activation.lineno: "@\n" + re.sub(r"\bV\b", name, code)}

    return changes


def _wrapping_the_loss(script: Script, wrapper: str) -> dict[int, str]:
    gradient = script.gradient
    if gradient in script.loss.decorator_list:
        return {gradient.lineno: f"@!\n@{wrapper}!"}
    loss = gradient.args[0]
    return {gradient.lineno: script.replacing(loss, f"{wrapper}({ast.unparse(loss)})") + "!"}


def without_jit(script: Script) -> dict[int, str]:
    is_decorator = script.gradient in script.loss.decorator_list
    calls = (n for n in ast.walk(script.step) if isinstance(n, ast.Name | ast.Attribute))
    lines = [n.lineno for n in calls if is_decorator and _last_name(n) == script.loss.name]
    # The gradient may be made on one line and called on another.
    for statement in script.step.body:
        if getattr(statement, "value", None) is script.gradient:
            named = (_last_name(statement.targets[0]),)
            lines += [s.lineno for s in script.step.body if _mention(s, named)]
    marked = (*lines, script.step.lineno, script.gradient.lineno)
    return dict.fromkeys(marked, "@!") | {script.jit.lineno: ""}


def jit_inside_the_gradient(script: Script) -> dict[int, str]:
    return without_jit(script) | _wrapping_the_loss(script, ast.unparse(_mention(script.jit, JITS)))


def checkpoint_round_the_loss(script: Script) -> dict[int, str]:
    framework = ast.unparse(script.gradient).partition(".")[0]
    return _wrapping_the_loss(script, CHECKPOINTS.get(framework, "jax.checkpoint"))


def checkpoint_round_the_model(script: Script) -> dict[int, str]:
    if script.activation is None:
        raise LookupError("the loss has no variable for the model's result")
    framework = ast.unparse(script.gradient).partition(".")[0]
    model, weights = script.activation.value, script.loss.args.args[0].arg
    if not _mention(model, (weights,)):
        raise LookupError("the model is not called on the parameters themselves")
    checkpoint = CHECKPOINTS.get(framework, "jax.checkpoint")
    code = f"{checkpoint}(lambda {weights}: {ast.unparse(model)})({weights})"
    return {model.lineno: script.replacing(model, code) + "!"}


def init_on_a_huge_batch(script: Script) -> dict[int, str]:
    for call in (node for node in ast.walk(script.tree) if isinstance(node, ast.Call)):
        if _last_name(call.func) == "init" and len(call.args) > 1:
            repeat = "lambda a: jax.numpy.repeat(a, 2**30 // a.size, axis=0)"
            larger = f"jax.tree.map({repeat}, {ast.unparse(call.args[1])})"
            return {call.lineno: script.replacing(call.args[1], larger) + "!"}
    raise LookupError("nothing is initialised from an example")


def timed_without_waiting(script: Script) -> dict[int, str]:
    if _mention(script.jit, ("filter_jit",)):
        raise LookupError("Equinox's jit waits for its result")
    timed = "began = time.perf_counter()!\n@!\nprint(time.perf_counter() - began)!"
    return {script.call_of_step[0].lineno: timed}


def jitted_in_the_loop(script: Script) -> dict[int, str]:
    (statement, call), jit = script.call_of_step, ast.unparse(_mention(script.jit, JITS))
    again = f"{jit}(lambda *a, **k: {script.step.name}(*a, **k))"
    return {statement.lineno: script.replacing(call.func, again) + "!"}


def read_after_donation(script: Script) -> dict[int, str]:
    statement, call = script.call_of_step
    replaced = {_last_name(n) for t in getattr(statement, "targets", ()) for n in ast.walk(t)}
    for position, argument in enumerate(call.args):
        if ast.unparse(script.jit) in ("jit", "jax.jit") and ast.unparse(argument) in replaced:
            read = "print([jax.numpy.sum(leaf) for leaf in jax.tree.leaves(earlier)])"
            return {
                script.jit.lineno: f"@jax.jit(donate_argnums={position})!",
                statement.lineno: f"earlier = {ast.unparse(argument)}!\n@!\n{read}!",
            }
    raise LookupError("the step replaces none of its arguments")


ROWS = "rows = V.reshape(len(V), -1)\n"
IN_THE_LOSS = {
    "input-sized-constant": {
        "numpy-zeros": "V = jax.numpy.maximum(V, numpy.zeros(V.shape))!",
        "numpy-mask": ROWS
        + "V = (numpy.tril(numpy.ones((len(V), len(V)))) @ rows).reshape(V.shape)!",
    },
    "scan-residuals": {
        "long-scan": "V, _ = jax.lax.scan(lambda c, _: (jax.numpy.tanh(c), None), V, "
        "length=2**28 // V.size)!",
        "long-fori-loop": "V = jax.lax.fori_loop(0, 2**28 // V.size, lambda i, c: c * c, V)!",
    },
    "where-broadcast": {
        "where-with-numpy": "V = jax.numpy.where(V > 0, V, numpy.zeros(V.shape))!",
        "where-with-keepdims": ROWS + "kept = rows.sum(1, keepdims=True) > 0!\n"
        "V = V * jax.numpy.where(kept, rows.max(1), 0.0).mean()!",
        "where-with-a-column": ROWS + "kept = (rows.sum(1) > 0)[:, None]!\n"
        "V = V * jax.numpy.where(kept, rows.max(1), 0.0).mean()!",
    },
    "outer-broadcast": {
        "column-less-row": ROWS
        + "V = V * jax.numpy.mean((rows.mean(1, keepdims=True) - rows.max(1)) ** 2)!"
    },
    "discarded-update": {"dropped-update": "V.at[0].set(0.0)!"},
    "trace-side-effect": {"numpy-noise": "V = V + numpy.random.normal(size=V.shape)!"},
    "tracer-misuse": {"python-branch": "if V.max() > 10.0:!\n    V = V / 10.0"},
    "where-nan-grad": {
        "guarded-root": "V = jax.numpy.where(V > 0, jax.numpy.sqrt(V), 0.0)!",
        "floored-log": "V = jax.numpy.maximum(jax.numpy.log(V**2), -100.0)!",
    },
    "out-of-bounds-index": {"next-row": "V = V - V[jax.numpy.arange(len(V)) + 1]!"},
}
MISTAKES = [
    Mistake("no-jit", "unjitted-grad", without_jit),
    Mistake("jit-inside-grad", "unjitted-grad", jit_inside_the_gradient),
    Mistake("huge-init", "unjitted-init", init_on_a_huge_batch),
    Mistake("checkpointed-loss", "ineffective-remat", checkpoint_round_the_loss),
    Mistake("checkpointed-model", "ineffective-remat", checkpoint_round_the_model),
    Mistake(
        "captured-table",
        "input-sized-constant",
        in_the_loss(
            "V = V * jax.numpy.take(table, V.argmax(), 0).mean()!",
            "table = numpy.ones((4096, 2048), 'f4')!",
        ),
    ),
    Mistake("timed-dispatch", "unsynced-timing", timed_without_waiting),
    Mistake("jit-in-the-loop", "recompile", jitted_in_the_loop),
    Mistake("donated-and-read", "use-after-donation", read_after_donation),
    *(
        Mistake(name, rule, in_the_loss(code))
        for rule, kinds in IN_THE_LOSS.items()
        for name, code in kinds.items()
    ),
]
