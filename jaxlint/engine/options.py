"""What the front ends can ask of a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxlint.findings import Report

# Called with the number of files dry-run so far, and the number to be.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    """Choices made for one run. They take precedence over a project's settings."""

    select: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    python: str | None = None
    # Command lines, by the resolved path of the script.
    scripts: Mapping[Path, tuple[str, ...]] = field(default_factory=dict)
    devices: int | None = None
    accelerator: str | None = None
    execute: bool = True
    allow_unconfined: bool = False
    require_traced: bool = False
    report_unused_suppressions: bool = False
    baseline: str | None = None
    use_baseline: bool = True
    # Record the findings in the baseline, in place of reporting them.
    write_baseline: bool = False
    use_cache: bool = True
    # What files hold for this run in place of what is on disk, by resolved path.
    contents: Mapping[Path, bytes] = field(default_factory=dict)
    # Fill `Report.records`.
    keep_records: bool = False
    # Fill `Report.transcripts`.
    verbose: bool = False
    # Whether this process has no other threads, and so can share its work with copies of itself.
    may_fork: bool = False
    # Given the findings so far, whenever a dry run adds to them and others are still under way.
    on_findings: Callable[[Report], None] | None = field(default=None, repr=False)

    @property
    def is_cacheable(self) -> bool:
        return self.use_cache and not self.verbose
