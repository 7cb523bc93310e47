"""pre-commit hides what a hook prints unless it fails, so a missing environment must fail it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from jaxlint.engine.file_plan import FilePlan
from jaxlint.findings import Report
from jaxlint.runner.interpreter import is_last_resort
from jaxlint.shared.dependencies import Dependencies
from jaxlint.shared.phrases import first_and_more

NO_ENVIRONMENT = (
    "the project's environment was not found, and without it {} could not be checked. Make it at "
    "`.venv` in the project's root, activate it before you commit, or set `python` in "
    "[tool.jaxlint]. Where there is none, use the hook `jaxlint-no-exec`"
)


def errors(lacking_packages: Iterable[FilePlan], dependencies: Dependencies) -> Iterator[str]:
    dependencies.note("$PRE_COMMIT")
    if not os.environ.get("PRE_COMMIT"):
        return
    unchecked = sorted(
        plan.source.display_path
        for plan in lacking_packages
        if is_last_resort(plan.settings.python, plan.settings.root)
    )
    if unchecked:
        yield NO_ENVIRONMENT.format(first_and_more(unchecked))


def lacks_environment(report: Report) -> bool:
    return any(error.startswith(NO_ENVIRONMENT.partition("{}")[0]) for error in report.errors)
