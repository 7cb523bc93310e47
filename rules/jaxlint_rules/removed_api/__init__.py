from __future__ import annotations

import dataclasses
import fnmatch
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from jaxlint.rule import Context, Frame, Hazard, Rule, SourceContext, Sources
from jaxlint.rule.syntax import removals

from .uses import Use, names_put_back, uses_in

if TYPE_CHECKING:
    from jaxlint.rule.syntax import SourceFile


def check_source(context: SourceContext) -> Iterator[Hazard]:
    sources, files = context.paths.resolver.sources, context.paths.files
    found = [(source, use) for source in files for use in _uses(sources, source)]
    if not found:
        return
    from jaxlint.rule.syntax import with_imports

    from .guards import is_excused

    found = [pair for pair in found if not is_excused(context.paths.resolver, *pair)]
    loaded = with_imports(sources, files, context.paths.resolver.root)
    put_back = {name for source in loaded for name in names_put_back(source)}
    for source, use in found:
        if not any(fnmatch.fnmatchcase(use.removal.what, name) for name in put_back):
            yield _hazard(sources, use.removal, use.frame(source))


def check(context: Context) -> Iterator[Hazard]:
    """A run also shows those in imported files, behind aliases, and in other packages."""
    from jaxlint.rule.record import RemovedUse

    sources = context.sources
    for seen in context.graph.record.observed(RemovedUse):
        removal, site = removals.table()[seen.what], context.graph.site(seen.site)
        if not site.frames:
            continue
        at = site.frames[0]
        version = sources.versions_for(Path(at.path)).get(removal.package)
        if version and version.source != removals.INSTALLED and not removal.applies_to(version):
            continue
        if seen.package:
            hazards = [_hazard_in_package(sources, removal, at, seen.package)]
        else:
            hazards = [_hazard(sources, *use) for use in _as_in_source(sources, removal, at)]
        yield from (dataclasses.replace(h, witness=context.graph.moment(seen)) for h in hazards)


def _as_in_source(
    sources: Sources, removal: removals.Removal, at: Frame
) -> list[tuple[removals.Removal, Frame]]:
    """So that a run and the source give one finding. Python 3.10 gives only the line."""
    source = sources[at.path]
    alike = (use for use in _uses(sources, source) if use.removal.what.startswith(removal.what))
    here = (use for use in alike if use.node.lineno <= at.line <= (use.node.end_lineno or 0))
    return [(use.removal, use.frame(source)) for use in here] or [(removal, at)]


def _uses(sources: Sources, source: SourceFile) -> Iterator[Use]:
    def is_gone(removal: removals.Removal) -> bool:
        version = sources.versions_for(source.path).get(removal.package)
        return version is not None and removal.applies_to(version)

    return uses_in(source, is_gone)


def _hazard(sources: Sources, removal: removals.Removal, at: Frame) -> Hazard:
    package = removals.PACKAGES[removal.package]
    version = sources.versions_for(Path(at.path)).get(removal.package)
    message = f"{_subject(removal)} was removed in {package} {removal.version}"
    return Hazard(
        message,
        at,
        help=_advice(removal),
        note=version and f"{package} {version.number} {version.source}, so this fails when it runs",
        at_any_size=message,
        facts={"what": removal.what},
    )


def _hazard_in_package(sources: Sources, removal: removals.Removal, at: Frame, user: str) -> Hazard:
    package = removals.PACKAGES[removal.package]
    message = f"`{user}` uses {_subject(removal)}, which was removed in {package} {removal.version}"
    return dataclasses.replace(
        _hazard(sources, removal, at),
        message=message,
        at_any_size=message,
        help=f"upgrade `{user}`, or install {removal.package}<{removal.version}",
        facts={},
    )


def _subject(removal: removals.Removal) -> str:
    if removal.setting:
        return f"the setting `{removal.setting}`"
    if removal.keyword:
        return f"the argument `{removal.keyword}` of `{removal.name}`"
    return f"`{removal.name}`"


def _advice(removal: removals.Removal) -> str:
    if not removal.replacement:
        return removal.remark
    if removal.replacement == removals.LEAVE_OUT:
        advice = "leave it out"
    elif removal.replacement.startswith("lambda"):
        advice = f"write `{removal.replacement.partition(': ')[2]}`"
    else:
        advice = f"use `{removal.replacement}`"
    return f"{advice}; {removal.remark}" if removal.remark else advice


RULE = Rule(
    "removed-api",
    "A name or an argument that the project's JAX, Flax or Optax no longer has",
    check,
    check_source=check_source,
    category="correctness",
    severity="error",
    source_is_certain=True,
    fixes_need_trace=False,
)
