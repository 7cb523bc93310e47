"""Putting checkpoints into code that has none."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import jax

from .access import private
from .jaxprs import is_literal, open_jaxpr, scope_names, with_other_inputs

_MAY_HOLD_BLOCKS = frozenset({"jit", "remat2", "scan", "shard_map"})


def scan_functions() -> list[tuple[Any, str]]:
    """Where `scan` is looked up, by `fori_loop` and `lax.map` too."""
    return [(private("lax.control_flow.loops"), "scan"), (jax.lax, "scan")]


def gradient_functions() -> list[tuple[Any, str]]:
    """Where the functions that start reverse mode are looked up, by `grad` too."""
    return [(private("api"), "value_and_grad"), (jax, "value_and_grad"), (jax, "vjp")]


def evaluate(closed: Any) -> list[Any]:
    return list(private("core").jaxpr_as_fun(closed)())


def checkpoint_scopes(closed: Any, prefix: str, policy: Callable[..., bool] | None) -> Any:
    """Put a checkpoint round each run of equations in one named scope that starts with `prefix`."""
    template = jax.make_jaxpr(jax.checkpoint(lambda: (), policy=policy))().eqns[0]

    def scope_of(eqn: Any) -> str | None:
        return next((n for n in scope_names(eqn.source_info) if n.startswith(prefix)), None)

    def rewrite_inside(eqn: Any) -> Any:
        if eqn.primitive.name not in _MAY_HOLD_BLOCKS:
            return eqn
        return eqn.replace(params={**eqn.params, "jaxpr": rewrite(eqn.params["jaxpr"])})

    def rewrite(closed: Any) -> Any:
        jaxpr, constants = open_jaxpr(closed)
        last_read = {v: i for i, e in enumerate(jaxpr.eqns) for v in _variables(e.invars)}
        last_read.update(dict.fromkeys(_variables(jaxpr.outvars), len(jaxpr.eqns)))
        eqns, done = list[Any](), 0
        for scope, run in itertools.groupby(jaxpr.eqns, scope_of):
            block = list(run)
            done += len(block)
            if scope is None:
                eqns += map(rewrite_inside, block)
            else:
                results = [v for e in block for v in e.outvars if last_read.get(v, -1) >= done]
                eqns.append(_checkpoint(block, results, template))
        rewritten = jaxpr.replace(eqns=eqns)
        return rewritten if jaxpr is closed else closed.replace(jaxpr=rewritten, consts=constants)

    return rewrite(closed)


def _checkpoint(block: Sequence[Any], results: list[Any], template: Any) -> Any:
    made = {variable for eqn in block for variable in eqn.outvars}
    read = dict.fromkeys(v for eqn in block for v in _variables(eqn.invars))
    operands = [variable for variable in read if variable not in made]
    effects = frozenset(effect for eqn in block for effect in eqn.effects)
    body = with_other_inputs(
        template.params["jaxpr"],
        invars=operands,
        outvars=results,
        eqns=list(block),
        effects=effects,
    )
    return template.replace(
        invars=operands,
        outvars=results,
        params={**template.params, "jaxpr": body},
        effects=effects,
        source_info=template.source_info.replace(traceback=block[0].source_info.traceback),
        ctx=block[0].ctx,
    )


def _variables(atoms: Sequence[Any]) -> list[Any]:
    return [atom for atom in atoms if not is_literal(atom)]
