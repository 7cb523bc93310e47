import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, compiling
from jaxlint.rule import format_bytes

RISK = "a caller that was not traced may still read the old arrays, which are then deleted"


def propose(subject: Subject) -> Iterator[Fix]:
    jit, facts = subject.node, subject.facts
    if jit is None or not facts.get("parameters") or facts["partly_donated"]:
        return
    names = {subject.source.qualified_name(node) or "" for node in ast.walk(jit)}
    if any(name.startswith("equinox.") or name.endswith("pmap") for name in names):
        return  # Neither takes `donate_argnames`.
    (option,) = compiling.keys_option("donate_argnames", facts["parameters"])
    listed = " and ".join(f"`{name}`" for name in facts["parameters"])
    gain = f"{format_bytes(subject.finding.bytes or 0)} can be updated in place"
    yield Fix(f"donate {listed}", Edit(subject.source).add_option(jit, option), RISK, gain=gain)
