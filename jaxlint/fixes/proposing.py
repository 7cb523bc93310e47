"""Ask a finding's rule for fixes. Nothing here runs project code, or loads libcst."""

from __future__ import annotations

import importlib
import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from jaxlint import registry
from jaxlint.config import Projects
from jaxlint.edits import Fix, Proposal, Subject
from jaxlint.engine import discovery
from jaxlint.engine.options import Options
from jaxlint.findings import Finding
from jaxlint.source.callables import Resolver
from jaxlint.source.sources import Sources

# Each costs a dry run.
MOST_CANDIDATES = 10


def has_candidate(finding: Finding, options: Options) -> bool:
    """Whether there is a fix to try. It may yet fail its re-check."""
    if not (has_fixes(finding.rule) and has_trace(finding)):
        return False
    try:
        # The project's other files can only make a fix unsafe, so they are not looked for.
        proposed = proposals(finding, Sources(options.contents), lambda root: ())
        return any(isinstance(proposal, Fix) for proposal in proposed)
    except Exception:  # `--fix` reports a rule that fails. An editor would do so at each keystroke.
        return False


def has_fixes(rule: str) -> bool:
    folder = registry.rule_folders().get(rule)
    return folder is not None and os.path.isfile(os.path.join(folder, "fix.py"))


def has_trace(finding: Finding) -> bool:
    """Whether a re-check has real shapes to go by, if it needs them."""
    is_traced = finding.evidence not in ("source", "inferred")
    return is_traced or not registry.load_rule(finding.rule).fixes_need_trace


def path_of(finding: Finding) -> Path:
    return Path(finding.location.path).resolve()


def root_of(path: Path) -> Path:
    return Projects([Path.cwd()]).settings_for(path.parent).root


def proposals(
    finding: Finding,
    sources: Sources,
    files_at: Callable[[Path], Iterable[Path]] = discovery.files_at,
) -> Iterator[Proposal]:
    path = path_of(finding)
    module = importlib.import_module(f"{registry.rule_packages()[finding.rule]}.fix")
    root = root_of(path)
    subject = Subject(finding, sources[path], Resolver(sources, root), lambda: files_at(root))
    yield from itertools.islice(module.propose(subject), MOST_CANDIDATES)
