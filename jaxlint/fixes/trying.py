"""Try a finding's fixes in turn. Nothing here writes a file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jaxlint.edits import Fix
from jaxlint.edits.edit import CannotEdit
from jaxlint.engine.dependencies import RunDependencies
from jaxlint.engine.options import Options
from jaxlint.errors import JaxlintError
from jaxlint.findings import Finding
from jaxlint.fixes.proposing import has_candidate, path_of, proposals
from jaxlint.fixes.recheck import Recheck
from jaxlint.fixes.version import Version
from jaxlint.runner.workers import Workers
from jaxlint.source.file import is_notebook
from jaxlint.source.sources import Sources

MOST_ALTERNATIVES = 3


@dataclass(frozen=True)
class Alternative:
    """A fix that passed its re-check."""

    title: str
    # How it may change what the program does, if it may.
    risk: str | None
    # Such as "stacked residuals: 16.0 GiB before, 8.0 MiB after".
    saving: str | None
    # What each file that it edits would hold.
    contents: Mapping[Path, bytes]

    @property
    def texts(self) -> dict[Path, str]:
        """`contents`, decoded, with their line ends as they are."""
        return {path: _decoded(path, content) for path, content in self.contents.items()}


@dataclass(frozen=True)
class Attempt:
    # Why it is not to be made, or else what it would give.
    objection: str | None = None
    result: tuple[Alternative, Version] | None = None


def alternatives(finding: Finding, options: Options, workers: Workers) -> list[Alternative]:
    """The fixes of a finding that pass their re-check, best first, safe and unsafe.

    `options.contents` are the unsaved files. A finding that they no longer give has no fixes.
    """
    path = path_of(finding)
    content = Sources(options.contents).content(str(path))
    if not (isinstance(content, bytes) and options.execute and has_candidate(finding, options)):
        return []
    version = Version.first(path, content, (), [finding.rule], options, workers, RunDependencies())
    same = (f for f in version.report.findings if f.location == finding.location)
    current = next((f for f in same if f.rule == finding.rule), None)
    proposed = proposals(current, version.sources) if current else ()
    fixes = [proposal for proposal in proposed if isinstance(proposal, Fix)]
    found: list[Alternative] = []
    for fix in fixes:
        # Those with one title differ only by a guess.
        if current and len(found) < MOST_ALTERNATIVES and all(a.title != fix.title for a in found):
            result = attempt(current, fix, version).result
            found += result[:1] if result else ()
    return found


def attempt(finding: Finding, fix: Fix, before: Version) -> Attempt:
    try:
        return _attempt(finding, fix, before)
    except (CannotEdit, JaxlintError) as error:
        return Attempt(str(error))
    except Exception as error:
        return Attempt(f"jaxlint failed ({error!r})")


def _attempt(finding: Finding, fix: Fix, before: Version) -> Attempt:
    from jaxlint.fixes import content  # Loads libcst.

    after = before.with_content(content.edited_content(fix.edit, before.content))
    content.check_text(before.source, after.source)
    recheck = Recheck(finding, fix, before, after)
    if objection := recheck.objection():
        return Attempt(objection)
    alternative = Alternative(fix.title, fix.risk, recheck.saving(), {after.path: after.content})
    return Attempt(result=(alternative, after))


def _decoded(path: Path, content: bytes) -> str:
    from jaxlint.fixes.content import python_encoding

    detect = json.detect_encoding if is_notebook(path) else python_encoding
    return content.decode(detect(content))
