"""Put a checkpoint round a block that a trial has singled out."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any

from jaxlint.edits.compiling import policy_option
from jaxlint.edits.edit import Edit


def checkpoint_block(edit: Edit, block: Mapping[str, Any]) -> ast.FunctionDef | ast.Assign | None:
    """Returns the function, or the loop's only statement. None if it is not in the file, or longer.

    `block` has the fields of a `CheckpointedBlock`.
    """
    source = edit.source
    owners = source.nodes(ast.For) if block["is_loop"] else source.nodes(ast.FunctionDef)
    owner = next((o for o in owners if o.body[0].lineno == block["line"]), None)
    if owner is None or block["path"] != str(source.path):
        return None
    used = {name.partition(".")[0] for name in source.aliases.values()}
    checkpoint = "haiku.remat" if "haiku" in used else "jax.checkpoint"
    if isinstance(owner, ast.FunctionDef):
        if isinstance(source.parents[owner], ast.ClassDef) and "flax" in used:
            is_nnx = "flax.nnx" in source.aliases.values()
            checkpoint = "flax.nnx.remat" if is_nnx else "flax.linen.remat"
        elif "equinox" in used:
            checkpoint = "equinox.filter_checkpoint"
        edit.decorate(owner, checkpoint, *policy_option(edit, block["policy"], owner))
        return owner
    if len(owner.body) != 1 or not isinstance(step := owner.body[0], ast.Assign):
        return None
    # What it closes over need not be an array, as an argument must.
    inside = [f"lambda: {edit.keep(step.value)}", *policy_option(edit, block["policy"], step)]
    edit.replace(step.value, f"{edit.name(checkpoint, step)}({', '.join(inside)})()")
    return step
