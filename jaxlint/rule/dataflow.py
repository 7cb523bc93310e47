"""Analyses of the graph, for rules. These may change in any release."""

from typing import TYPE_CHECKING

from jaxlint.rule.lazy import names_imported_in

if TYPE_CHECKING:
    from jaxlint.analyses.blame import stop_of
    from jaxlint.analyses.broadcast_results import Fate, fate_of, is_only_totalled, shaper_of
    from jaxlint.analyses.broadcasts import (
        broadcast_shape,
        crossed_pair,
        how_to_align,
        spells_out_axes,
    )
    from jaxlint.analyses.certainty import entry_of
    from jaxlint.analyses.donation import Read, reads_by_array
    from jaxlint.analyses.ownership import is_users
    from jaxlint.analyses.runs import loop_of
    from jaxlint.analyses.terms import Term, Terms
    from jaxlint.graph import Program, Replay
    from jaxlint.graph.primitives import traits_of
else:
    __getattr__ = names_imported_in(__file__)
