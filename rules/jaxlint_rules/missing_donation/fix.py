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
    if any(name.startswith("equinox.") for name in names):
        return  # It donates all the arguments or none.
    (option,) = compiling.keys_option("donate_argnames", facts["parameters"])
    if any(name.endswith("pmap") for name in names):
        (option,) = compiling.keys_option("donate_argnums", facts["positions"])
    listed = " and ".join(f"`{name}`" for name in facts["parameters"])
    gain = f"{format_bytes(subject.finding.bytes or 0)} can be updated in place"
    yield Fix(f"donate {listed}", Edit(subject.source).add_option(jit, option), RISK, gain=gain)
