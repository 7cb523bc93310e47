"""Analyses of memory, and trials of checkpoints, for rules. These may change in any release."""

from typing import TYPE_CHECKING

from jaxlint.rule.lazy import names_imported_in

if TYPE_CHECKING:
    from jaxlint.analyses.residuals import StackedResiduals, stacked_residuals
    from jaxlint.memory import trials
    from jaxlint.memory.advice import advise
    from jaxlint.memory.budgets import budget_of, notes_on
    from jaxlint.memory.doubts import doubts, loops_left_early
    from jaxlint.memory.flops import count_flops
    from jaxlint.memory.footprints import Footprint, footprints
    from jaxlint.memory.peak_trials import try_on_peak
    from jaxlint.memory.scan_trials import scan_advice, scan_candidates, try_scans
    from jaxlint.memory.timeline import SourceLine
    from jaxlint.shared.phrases import first_and_more
else:
    __getattr__ = names_imported_in(__file__)
