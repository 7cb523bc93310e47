"""Requests for 64 bits while `jax_enable_x64` is off."""

import re
from collections.abc import Iterator

from jaxlint.rule import Context, Hazard, Moment
from jaxlint.rule.dataflow import entry_of, is_users
from jaxlint.rule.record import Narrowing, Site
from jaxlint.rule.syntax import text_at

_64_BITS = r"(float64|complex128|double|f64|f8\b)"
_SETS_A_WIDE_DTYPE = re.compile(rf"\bdtype\b[^=(\n]*= .*{_64_BITS}")


def narrowed(context: Context) -> Iterator[Hazard]:
    """The first request alone: one setting mends them all."""
    record = context.graph.record
    for request in record.observed(Narrowing):
        site = context.graph.site(request.site)
        moment = Moment(request.event, site.frames)
        # Whoever imports a module may turn x64 on first.
        is_run = entry_of(record, moment).label != "the import"
        if is_run and is_users(site) and _is_asked_for(context, site):
            yield Hazard(
                f"{request.requested} is asked for here, but JAX gives {request.given}",
                at=site.frames[0],
                witness=moment,
                help='call `jax.config.update("jax_enable_x64", True)` at the start, '
                f"or ask for {request.given}",
            )
            return


def _is_asked_for(context: Context, site: Site) -> bool:
    """The type may only be copied from NumPy data, by a library or by `dtype=data.dtype`."""
    whole_file = context.sources[site.frames[0].path].text
    if site.libraries:
        return bool(re.search(_64_BITS, whole_file))
    text = text_at(context.sources, site.frames[0])
    is_named = re.search(_64_BITS, text) or _SETS_A_WIDE_DTYPE.search(whole_file)
    return ".dtype" not in text or bool(is_named)
