import ast
import difflib
import json
from collections.abc import Iterator

from jaxlint.edits import Choices, Edit, Fix, Proposal, Subject, risk_if, scopes
from jaxlint.edits.checkpoints import checkpoint_block
from jaxlint.edits.compiling import policy_option
from jaxlint.edits.proofs import purity
from jaxlint.rule.syntax import flow, last_name

CHECKPOINT_NAME = "jax.ad_checkpoint.checkpoint_name"
KEEPS_MORE = "it keeps more for the backward pass, which at other sizes may raise the peak"
TRACES_ARGUMENTS = "the block's arguments become tracers, for all who call it"
REPEATS = "the backward pass then runs other code again, with any callbacks in it"
UNTRACED = "without the outer checkpoint, the function's arguments are no longer made into tracers"
HAS_STATE = "a framework's modules may keep state that this checkpoint does not see"


def propose(subject: Subject) -> Iterator[Proposal]:
    """Only what a trial has shown to help."""
    kind, was_tried = subject.facts.get("kind"), "before" in subject.facts
    if kind == "missing-names":
        yield from _mend_the_names(subject)
    elif kind == "custom-vjp" and was_tried:
        yield from _name_the_residuals(subject)
    elif kind == "whole" and was_tried and subject.node:
        yield from (_checkpoint_blocks if "blocks" in subject.facts else _add_policy)(subject)


def _fix(subject: Subject, title: str, edit: Edit, risk: str | None) -> Fix:
    gain = f"FLOPs in a trial: {subject.facts['extra_flops']:+.0%}"
    return Fix(title, edit, risk, gain=gain, moves_peak=True)


def _add_policy(subject: Subject) -> Iterator[Fix]:
    edit, node = Edit(subject.source), subject.node
    assert node is not None
    (policy,) = policy_option(edit, subject.facts["policy"], node)
    for keyword in getattr(node, "keywords", ()):
        if keyword.arg == "policy" and isinstance(node, ast.Call):
            edit.remove_argument(node, keyword)
    edit.add_option(node, policy)
    yield _fix(
        subject, f"give it the policy `{subject.facts['policy']}`", edit, _effects(subject, node)
    )


def _checkpointed(subject: Subject, checkpoint: ast.AST) -> ast.AST | None:
    parent = subject.source.parents[checkpoint]
    if isinstance(parent, ast.FunctionDef) and checkpoint in parent.decorator_list:
        return parent
    return checkpoint.args[0] if isinstance(checkpoint, ast.Call) and checkpoint.args else None


def _effects(subject: Subject, checkpoint: ast.AST) -> str | None:
    function = _checkpointed(subject, checkpoint)
    if function is None:
        return REPEATS
    return risk_if(purity.doubt_about_function(subject.program, function), REPEATS)


def _risk_of_moving(subject: Subject, checkpoint: ast.AST, step: ast.Assign) -> str | None:
    if any(keyword.arg != "policy" for keyword in getattr(checkpoint, "keywords", ())):
        return UNTRACED
    function = _checkpointed(subject, checkpoint)
    is_decorated = isinstance(function, ast.FunctionDef)
    if function is None or not _is_only_jitted(subject, function if is_decorated else checkpoint):
        return UNTRACED
    # The loop changes for those who call the function without its checkpoint too.
    if isinstance(function, ast.Name) and (
        len(scopes.uses(subject.source, function.id, function)) > 1
        or not subject.program.is_private(function.id, function)
    ):
        return TRACES_ARGUMENTS
    return risk_if(purity.doubt_about_part(subject.program, function, step.value), REPEATS)


def _is_only_jitted(subject: Subject, function: ast.AST) -> bool:
    """Whether every use of a function is under a jit that traces all its arguments."""
    source = subject.source
    match function if isinstance(function, ast.FunctionDef) else source.parents[function]:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            uses = scopes.uses(source, name, function)
            is_private = subject.program.is_private(name, function)
            return is_private and all(_is_only_jitted(subject, use) for use in uses)
        case ast.Call(args=[first, *_]) as call if first is function:
            name = source.qualified_name(call.func) or ""
            if name == "jax.jit":
                return len(call.args) == 1 and not call.keywords
            return name in ("jax.grad", "jax.value_and_grad") and _is_only_jitted(subject, call)
    return False


def _checkpoint_blocks(subject: Subject) -> Iterator[Fix]:
    source, node, (block,) = subject.source, subject.node, subject.facts["blocks"]
    assert node is not None
    edit, parent = Edit(source), source.parents[node]
    if isinstance(parent, ast.FunctionDef) and node in parent.decorator_list:
        edit.undecorate(parent, node)
    elif isinstance(node, ast.Call) and node.args:
        edit.replace(node, edit.operand(node.args[0]))
    else:
        return
    wrapped = checkpoint_block(edit, block)
    risk: str | None
    if isinstance(wrapped, ast.FunctionDef):
        title, risk = f"move the checkpoint to `{wrapped.name}`", TRACES_ARGUMENTS
    elif wrapped:
        uses_flax = any(name.partition(".")[0] == "flax" for name in source.aliases.values())
        title = "move the checkpoint into the loop"
        risk = HAS_STATE if uses_flax else _risk_of_moving(subject, node, wrapped)
    else:
        return
    yield _fix(subject, title, edit, risk)


def _mend_the_names(subject: Subject) -> Iterator[Proposal]:
    missing, occurring = subject.facts["missing"], subject.facts["occurring"]
    nearest = {name: difflib.get_close_matches(name, occurring, 2, 0.8) for name in missing}
    written = [n for n in ast.walk(subject.node or ast.Pass()) if isinstance(n, ast.Constant)]
    slips = [node for node in written if node.value in missing]
    if slips and "names" in subject.facts and all(len(found) == 1 for found in nearest.values()):
        edit = Edit(subject.source)
        for node in slips:
            edit.replace(node, json.dumps(nearest[node.value][0], ensure_ascii=False))
        yield _fix(subject, "mend the name's spelling", edit, KEEPS_MORE)
        return
    listed = ", ".join(map(json.dumps, missing))
    options = [
        f"to save those values, pass them through `checkpoint_name`, as {listed}",
        f"to keep what happens now, remove {listed}",
    ]
    if occurring:
        options.insert(0, f"to save others, use {', '.join(map(json.dumps, occurring))}")
    yield Choices(tuple(options))


def _name_the_residuals(subject: Subject) -> Iterator[Proposal]:
    source, function = subject.source, subject.facts["function"]
    rules = [
        subject.value_of(call.args[0])
        for call in source.calls_of("defvjp")
        if isinstance(call.func, ast.Attribute)
        and last_name(call.func.value) == function
        and call.args
    ]
    if len(rules) != 1 or not isinstance(forward := rules[0], ast.FunctionDef | ast.Lambda):
        return
    edit, name = Edit(source), json.dumps(subject.facts["name"], ensure_ascii=False)
    for returned in flow.returns_of(forward):
        if not isinstance(returned, ast.Tuple) or len(returned.elts) != 2:
            return
        output, residuals = returned.elts
        for value in (
            output,
            *(residuals.elts if isinstance(residuals, ast.Tuple) else [residuals]),
        ):
            bound = scopes.bindings_of(source, value) if isinstance(value, ast.Name) else [value]
            # The arguments cost nothing to have again.
            if not all(isinstance(node, ast.arg | ast.Constant | ast.Starred) for node in bound):
                edit.wrap(value, CHECKPOINT_NAME, name)
    yield _fix(subject, f"name the residuals of `{function}`", edit, KEEPS_MORE)
    yield Choices(
        (
            f"to spare the work, give the forward rule's residuals the name {name} too",
            "to keep the memory as it is, remove this name",
        )
    )
