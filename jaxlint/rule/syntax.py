"""Analyses of the source, for rules and their fixes. These may change in any release."""

from typing import TYPE_CHECKING

from jaxlint.rule.lazy import names_imported_in

if TYPE_CHECKING:
    from jaxlint.analyses.call_paths import CallPaths, describe_count
    from jaxlint.analyses.fills import array_filled_like, fill_call, fill_calls, is_operand
    from jaxlint.analyses.jit_source import Jitted, is_guarded, jitted_functions
    from jaxlint.analyses.notebooks import (
        COMPARED_FOR_SPEED,
        is_compared_for_speed,
        is_shown_by_notebook,
    )
    from jaxlint.analyses.repetition import runs_of
    from jaxlint.analyses.sizes import takes_size_from_an_argument
    from jaxlint.analyses.surroundings import (
        callee_at,
        is_in_header,
        iterable_of,
        loops_around,
        narrowed,
        outwards,
        quote,
        resolved_callee_at,
        statement_at,
        syntax_at,
        text_at,
        uses_counter,
    )
    from jaxlint.analyses.uses import CLOCK, called_name, catches_errors, routes_of, uses_name
    from jaxlint.shared import libraries, removals
    from jaxlint.source import flow, scopes, syntax
    from jaxlint.source.callables import Expression, Resolver
    from jaxlint.source.file import Function, SourceFile, last_name
    from jaxlint.source.imports import split_member, with_imports
    from jaxlint.source.syntax import Loop, children
else:
    __getattr__ = names_imported_in(__file__)
