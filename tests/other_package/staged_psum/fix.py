import ast

from jaxlint.edits import Edit, Fix


def propose(subject):
    outer = subject.call
    if outer and len(outer.args) == 2 and isinstance(inner := outer.args[0], ast.Call):
        edit, axes = Edit(subject.source), tuple(subject.facts["axes"])
        psum = edit.name("jax.lax.psum", outer)
        edit.replace(outer, f"{psum}({edit.keep(inner.args[0])}, {axes})")
        yield Fix("sum once", edit, risk="the terms are added in another order")
