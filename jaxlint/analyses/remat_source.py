"""What the source alone shows of checkpoints and their names."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator

from jaxlint import libraries
from jaxlint.analyses.call_paths import CallPaths
from jaxlint.graph import Op
from jaxlint.record import Frame
from jaxlint.source.file import SourceFile
from jaxlint.source.sources import Sources


def whole_function_checkpoints(paths: CallPaths) -> Iterator[Frame]:
    """Checkpoints with no policy, applied to the very function that `grad` is given."""
    if not any("checkpoint" in source.text or "remat" in source.text for source in paths.files):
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
    naming = [call for source in paths.files for call in _calls(source, "checkpoint_name")]
    # With no names here they may be in a file not linted, and a computed one may be anything.
    if not naming or not all(_strings(call) for call in naming):
        return
    given = sorted({name for call in naming for name in _strings(call)})
    uses = Counter(node.value for source in paths.files for node in source.nodes(ast.Constant))
    uses.subtract(name for _, call in policies for name in _strings(call))
    for source, call in policies:
        if missing := [name for name in _strings(call) if uses[name] == 0]:
            yield source.frame_of(call), missing, given


def sole_framework_checkpoint(sources: Sources, checkpoint: Op) -> Frame | None:
    """Where `nn.remat` or the like is written, if only once in the files that a checkpoint ran.

    Frameworks call `jax.checkpoint` when their wrapper is called, so a trace shows only that call.
    """
    paths = {frame.path for op in (checkpoint, *checkpoint.nested()) for frame in op.frames}
    found = [
        source.frame_of(parent if getattr(parent, "func", None) is node else node)
        for source in map(sources.__getitem__, paths)
        for node, parent in source.parents.items()
        if (name := source.qualified_name(node) or "").partition(".")[0] in libraries.FRAMEWORKS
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
    arguments = (*call.args, *(keyword.value for keyword in call.keywords))
    return [a.value for a in arguments if isinstance(a, ast.Constant) and isinstance(a.value, str)]
