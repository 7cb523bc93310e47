import ast
import difflib
import json
from collections.abc import Iterator

from jaxlint.edits import Choices, Edit, Fix, Proposal, Subject, scopes
from jaxlint.edits.compiling import policy_option
from jaxlint.source import flow
from jaxlint.source.file import last_name

CHECKPOINT_NAME = "jax.ad_checkpoint.checkpoint_name"
KEEPS_MORE = "it keeps more for the backward pass, which at other sizes may raise the peak"
TRACES_ARGUMENTS = "the block's arguments become tracers, for all who call it"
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


def _fix(subject: Subject, title: str, edit: Edit, risk: str | None = None) -> Fix:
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
    yield _fix(subject, f"give it the policy `{subject.facts['policy']}`", edit)


def _checkpoint_blocks(subject: Subject) -> Iterator[Fix]:
    source, node, (block,) = subject.source, subject.node, subject.facts["blocks"]
    assert node is not None
    owners = source.nodes(ast.For) if block["is_loop"] else source.nodes(ast.FunctionDef)
    owner = next((o for o in owners if o.body[0].lineno == block["line"]), None)
    if owner is None or block["path"] != str(source.path):
        return
    edit, parent = Edit(source), source.parents[node]
    if isinstance(parent, ast.FunctionDef) and node in parent.decorator_list:
        edit.undecorate(parent, node)
    elif isinstance(node, ast.Call) and node.args:
        edit.replace(node, edit.operand(node.args[0]))
    else:
        return
    used = {name.partition(".")[0] for name in source.aliases.values()}
    checkpoint = "haiku.remat" if "haiku" in used else "jax.checkpoint"
    if isinstance(owner, ast.FunctionDef):
        is_method = isinstance(source.parents[owner], ast.ClassDef)
        if is_method and "flax" in used:
            is_nnx = "flax.nnx" in source.aliases.values()
            checkpoint = "flax.nnx.remat" if is_nnx else "flax.linen.remat"
        elif "equinox" in used:
            checkpoint = "equinox.filter_checkpoint"
        edit.decorate(owner, checkpoint, *policy_option(edit, block["policy"], owner))
        title, risk = f"move the checkpoint to `{owner.name}`", TRACES_ARGUMENTS
    elif len(owner.body) == 1 and isinstance(turn := owner.body[0], ast.Assign):
        # What it closes over need not be an array, as an argument must.
        inside = [f"lambda: {edit.keep(turn.value)}", *policy_option(edit, block["policy"], turn)]
        edit.replace(turn.value, f"{edit.name(checkpoint, turn)}({', '.join(inside)})()")
        title, risk = "move the checkpoint into the loop", HAS_STATE * ("flax" in used)
    else:
        return
    yield _fix(subject, title, edit, risk or None)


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
        for call in source.nodes(ast.Call)
        if isinstance(call.func, ast.Attribute)
        and (last_name(call.func.value), call.func.attr) == (function, "defvjp")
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
