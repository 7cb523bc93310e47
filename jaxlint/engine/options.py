"""What the front ends can ask of a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Called with the number of files dry-run so far, and the number to be.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Options:
    """Choices made for one run. They take precedence over a project's settings."""

    select: Sequence[str] | None = None
    ignore: Sequence[str] = ()
    python: str | None = None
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

    @property
    def is_cacheable(self) -> bool:
        return self.use_cache and not self.contents and not self.keep_records
