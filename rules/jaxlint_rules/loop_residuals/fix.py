import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject
from jaxlint.edits.checkpoints import checkpoint_block

RISK = "the block is traced and then run again in the backward pass, with any callbacks in it"


def propose(subject: Subject) -> Iterator[Fix]:
    edit = Edit(subject.source)
    if wrapped := checkpoint_block(edit, subject.facts["block"]):
        what = f"`{wrapped.name}`" if isinstance(wrapped, ast.FunctionDef) else "each iteration"
        yield Fix(f"checkpoint {what}", edit, RISK, saves="residuals")
