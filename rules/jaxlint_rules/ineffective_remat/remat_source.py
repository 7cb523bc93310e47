"""What the source alone shows of checkpoints and their names."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from jaxlint.rule import Frame, Op, Sources
from jaxlint.rule.syntax import CallPaths, SourceFile, libraries, syntax


def whole_function_checkpoints(paths: CallPaths) -> Iterator[Frame]:
    """Checkpoints with no policy, applied to the very function that `grad` is given."""
    if not any("grad" in source.text or "jac" in source.text for source in paths.files):
        return
    gradients = [callee for callee in paths.transformed if "grad" in callee.kinds]
    differentiated = {callee.definition.node for callee in gradients if callee.definition}
    for callee in gradients:
        wrappers = [w for w in callee.wrappers if w.kind not in ("plain", "jit")]
        if [wrapper.kind for wrapper in wrappers[:2]] != ["grad", "checkpoint"]:
            continue
        gradient, checkpoint = (wrapper.at for wrapper in wrappers[:2])
        has_policy = any(
            k.arg in ("policy", None) for k in getattr(checkpoint.node, "keywords", ())
        )
        is_jacobian = "grad" not in ast.unparse(getattr(gradient.node, "func", gradient.node))
        # Under a second gradient it does save.
        outer = set(gradient.source.enclosing(gradient.node)) & differentiated
        is_nested = any(gradient.node not in getattr(f, "decorator_list", ()) for f in outer)
        if not (has_policy or is_jacobian or is_nested):
            yield checkpoint.source.frame_of(checkpoint.node)


def policies_with_unused_names(paths: CallPaths) -> Iterator[tuple[Frame, list[str], list[str]]]:
    """Each policy with names found nowhere else in the files, and the names that are given."""
    policies = [(s, call) for s in paths.files for call in _calls(s, "save_only_these_names")]
    if not policies:
        return
    naming = [c for s in paths.mentioning("checkpoint_name") for c in _calls(s, "checkpoint_name")]
    # With no names here they may be in a file not linted, and a computed one may be anything.
    if not naming or not all(_strings(call) for call in naming):
        return
    given = sorted({name for call in naming for name in _strings(call)})

    def occurs(name: str) -> bool:
        return any(
            sum(node.value == name for node in source.nodes(ast.Constant))
            > sum(_strings(c).count(name) for c in _calls(source, "save_only_these_names"))
            for source in paths.mentioning(name)
        )

    for source, call in policies:
        if missing := [name for name in _strings(call) if not occurs(name)]:
            yield source.frame_of(call), missing, given


def sole_framework_checkpoint(sources: Sources, checkpoint: Op) -> Frame | None:
    """Where `nn.remat` or the like is written, if only once in the files that a checkpoint ran.

    Frameworks call `jax.checkpoint` when their wrapper is called, so a trace shows only that call.
    """
    paths = {frame.path for op in (checkpoint, *checkpoint.nested()) for frame in op.frames}
    found = [
        source.frame_of(source.call_of(node) or node)
        for source in map(sources.__getitem__, paths)
        for node in source.parents
        if libraries.package_of(name := source.qualified_name(node) or "") in libraries.FRAMEWORKS
        and libraries.transformation_kind(name) == "checkpoint"
    ]
    return found[0] if len(found) == 1 else None


def names_given(source: SourceFile) -> set[str]:
    """The literal names that a file gives to `checkpoint_name`, whether or not those calls ran."""
    return {name for call in _calls(source, "checkpoint_name") for name in _strings(call)}


def _calls(source: SourceFile, function: str) -> list[ast.Call]:
    calls = source.calls_of(function) if function in source.text else ()
    return [c for c in calls if (source.qualified_name(c.func) or "").endswith(f".{function}")]


def _strings(call: ast.Call) -> list[str]:
    constants = (node for node in syntax.arguments(call) if isinstance(node, ast.Constant))
    return [node.value for node in constants if isinstance(node.value, str)]
