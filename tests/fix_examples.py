"""Fix many small programs in one run, and run each for real before and after."""

import contextlib
import dataclasses
import io
import runpy
import sys

import jax
import numpy as np
import pytest

from conftest import Project
from jaxlint.cli import main


@dataclasses.dataclass(frozen=True)
class Example:
    """A program that sets `result`, and the code that its fixed form has. None leaves it alone."""

    code: str
    becomes: str | tuple[str, ...] | None
    is_safe: bool = False
    # Part of what jaxlint says of it.
    says: str = ""


@dataclasses.dataclass(frozen=True)
class Fixed:
    before: str
    after: str
    said: str
    path: object
    # The findings that are left.
    remaining: str


def fix_all(tmp_path_factory, examples, settings):
    project = Project(tmp_path_factory.mktemp("fixes").resolve())
    project.configure(settings)
    paths = {name: project.script(e.code, f"{name}.py") for name, e in examples.items()}
    before = {name: path.read_text() for name, path in paths.items()}
    said, report = io.StringIO(), io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stderr(said):
        patch.chdir(project.root)
        patch.setattr(sys, "stdout", report)
        main(["--fix", "--unsafe-fixes", "--output-format=concise", "--python", sys.executable])
    paragraphs = said.getvalue().replace("\n    ", "; ").splitlines()
    return {
        name: Fixed(
            before[name],
            path.read_text(),
            "\n".join(text for text in paragraphs if f" {name}.py:" in text),
            path,
            "\n".join(s for s in report.getvalue().splitlines() if s.startswith(f"{name}.py:")),
        )
        for name, path in paths.items()
    }


def check_edit(example, fixed):
    assert example.says in fixed.said, fixed.said
    if example.becomes is None:
        assert fixed.said.startswith("not fixed"), fixed.said
        assert fixed.after == fixed.before
        return
    assert fixed.said.startswith("fixed") and "not fixed" not in fixed.said, fixed.said
    assert ("unsafe:" not in fixed.said) == example.is_safe, fixed.said
    for code in [example.becomes] if isinstance(example.becomes, str) else example.becomes:
        assert code in fixed.after, fixed.after


def result_of(fixed, text):
    script = fixed.path.with_suffix(".run")
    script.write_text(text)
    return runpy.run_path(str(script), run_name="__main__")["result"]


def check_values(fixed):
    (old, old_tree), (new, new_tree) = (
        jax.tree.flatten(result_of(fixed, text)) for text in (fixed.before, fixed.after)
    )
    assert old_tree == new_tree
    assert any(np.any(leaf) for leaf in old)
    for expected, found in zip(old, new, strict=True):
        assert jax.typeof(found).dtype == jax.typeof(expected).dtype
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6, equal_nan=False)
