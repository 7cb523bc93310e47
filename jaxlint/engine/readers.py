"""Which scripts a change to some files can affect: by their imports, and by what they last read."""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from jaxlint.engine.cache import Cache, Signatures
from jaxlint.engine.discovery import SUFFIXES
from jaxlint.engine.file_plan import FilePlan
from jaxlint.engine.merging import FileRun
from jaxlint.engine.run_plan import RunPlan
from jaxlint.shared.dependencies import TIMES, UNSEEN, VARIABLE, digest
from jaxlint.shared.places import is_installed
from jaxlint.source.sources import Sources

# Written for people or for other tools. A script is taken not to read one without a sign of it.
_DOCUMENT = re.compile(
    r".*\.(md|rst|adoc|tex|bib|cff|pdf|svg|html|ipynb|lock|sh|sbatch|slurm)"
    r"|(readme|licen[sc]e|copying|notice|authors|change(s|log)|contributing)(\.txt)?"
    r"|requirements.*\.txt|makefile|dockerfile|\.git.*|\.pre-commit-config\.yaml",
    re.IGNORECASE,
)
# No library is known to read these with native code.
_READ_BY_PYTHON = (*SUFFIXES, ".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".gin")


@dataclass(frozen=True)
class PathsRead:
    """What one run looked at inside the repository."""

    # Files, and the folders above them. A listing ends in a slash.
    paths: frozenset[str]
    is_complete: bool
    # Stands for the job and the interpreter.
    job: str


class Readers:
    def __init__(
        self, run_plan: RunPlan, top: Path, changed: Collection[Path], moved: Collection[Path]
    ) -> None:
        """`moved` are those of `changed` that were added or deleted."""
        self._run_plan, self._top, self._changed = run_plan, top, changed
        listings = (f"{folder}{os.sep}" for path in moved for folder in path.parents)
        self._wanted = {*map(str, changed), *listings}
        self._has_data = any(
            not (self.is_document(path) or path.suffix in SUFFIXES) for path in changed
        )
        self._seen: dict[Path, Signatures] = {}
        self._paths_read: dict[Path, PathsRead] = {}
        # Those whose runs were seen to find nothing.
        self.clean: set[Path] = set()
        self.cache = Cache(self._observe) if run_plan.options.is_cacheable else None

    def is_document(self, path: Path) -> bool:
        in_workflows = path.is_relative_to(self._top / ".github")
        return in_workflows or bool(_DOCUMENT.fullmatch(path.name))

    def known(self, files: Collection[Path]) -> set[Path]:
        """Those of `files` that name a changed document, or read a changed file when last run."""
        names = {path.name for path in self._changed if self.is_document(path)}
        found = {path for path in files if _quotes(self._run_plan.sources, path, names)}
        for path in files if self.cache else ():
            read = self.cache and self.cache.load(("paths read", path), PathsRead, None)
            if read and not self._wanted.isdisjoint(read.paths):
                found.add(path)
        return found

    def may_read(self, plan: FilePlan) -> bool:
        """False only if a run that still holds shows that it reads no changed file."""
        path, dependencies = plan.source.path, self._run_plan.dependencies
        read = self._paths_read.get(path) or (
            self.cache and self.cache.load(("paths read", path), PathsRead, dependencies)
        )
        if not read or read.job != self._job(plan):
            return True
        may_read_natively = self._has_data and not read.is_complete
        return may_read_natively or not self._wanted.isdisjoint(read.paths)

    def can_be_rewound(self, path: Path) -> bool:
        """Whether a run can be shown the earlier files. Native code would read today's."""
        data = (p for p in self._changed if not self.is_document(p) and p.is_file())
        is_complete = path not in self._paths_read or self._paths_read[path].is_complete
        return is_complete or all(p.name.lower().endswith(_READ_BY_PYTHON) for p in data)

    def remember(self, plans: Iterable[FilePlan]) -> None:
        """Keep what these have just been seen to read, even where their results are not kept."""
        for plan in plans:
            if self.cache and (signatures := self._seen.pop(plan.source.path, None)):
                seen = [pair for pair in signatures if pair[0] != UNSEEN]
                paths = frozenset(self._in_repository(name for name, _ in seen))
                is_complete = all(name != UNSEEN for name, _ in signatures)
                read = PathsRead(paths, is_complete, self._job(plan))
                self._paths_read[plan.source.path] = read
                self.cache.store(("paths read", plan.source.path), read, seen)

    def _observe(self, result: object, signatures: Signatures) -> None:
        if isinstance(result, FileRun):
            self._seen[path := Path(os.path.abspath(result.result.path))] = signatures
            if not any(check.candidates for check in result.checks):
                self.clean.add(path)

    def _job(self, plan: FilePlan) -> str:
        python = self._run_plan.dependencies.python(plan.settings.python, plan.settings.root)
        return digest(repr((plan.job, python)))

    def _in_repository(self, names: Iterable[str]) -> Iterator[str]:
        for name in (name.removeprefix(TIMES) for name in names):
            if not (name.startswith(VARIABLE) or is_installed(name)):
                for path in {Path(name), Path(os.path.realpath(name))}:
                    if path.is_relative_to(self._top):
                        yield from map(str, (path, *path.parents))
                        if name.endswith(os.sep):
                            yield f"{path}{os.sep}"


def _quotes(sources: Sources, path: Path, names: Collection[str]) -> bool:
    """Whether a string in the file ends like one of `names`, or is a pattern that matches one."""
    text = sources.content(str(path)) if names else None
    if not isinstance(text, bytes):
        return False
    endings = {re.escape(os.fsencode(os.path.splitext(name)[1] or name)) for name in names}
    for match in re.finditer(rb"(%b)(?=\\?['\"])" % b"|".join(endings), text):
        string = re.split(rb"['\"\s]", text[max(match.start() - 255, 0) : match.end()])[-1]
        pattern = "*" + os.fsdecode(re.split(rb"[/}]", string)[-1])
        if b"://" not in string and fnmatch.filter(names, pattern):
            return True
    return False
