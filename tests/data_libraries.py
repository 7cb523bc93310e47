"""For tests with the real data libraries, in the interpreter that JAXLINT_DATA_PYTHON names."""

import functools
import os
import subprocess
import sys

import pytest

from jaxlint.shared.libraries import DATA_LIBRARIES

PYTHON = os.environ.get("JAXLINT_DATA_PYTHON", sys.executable)
ALL_STAND_INS = f"stand-ins = {{ {', '.join(f'{name} = true' for name in DATA_LIBRARIES)} }}\n"


@functools.cache
def _packages():
    code = "import pkgutil; print(*(module.name for module in pkgutil.iter_modules()))"
    return subprocess.check_output([PYTHON, "-c", code], text=True).split()


def installed(*libraries):
    if missing := [name for name in libraries if name not in _packages()]:
        pytest.skip(f"needs {', '.join(missing)} in JAXLINT_DATA_PYTHON")


def lint_with_libraries(project, script):
    """The script's file result and findings."""
    project.configure("time-limit = 600")
    report = project.lint(project.script(script), python=PYTHON)
    return report.files[0], report.findings
