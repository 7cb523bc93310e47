from collections.abc import Iterator

from jaxlint.edits import Fix, Subject, numpy_calls, scopes

RISK = "it then gives a JAX array of 32 bits, also where it is given a NumPy array"


def propose(subject: Subject) -> Iterator[Fix]:
    source, node = subject.source, subject.call
    if node is not None and node.func in numpy_calls.numpy_functions(source, node):
        # Not the whole function, where NumPy may be working on shapes.
        for edit, _ in numpy_calls.wider_and_wider(source, node, scopes.statement_of(source, node)):
            yield Fix("use `jax.numpy`", edit, RISK)
