import subprocess

import pytest


def linted(project, *paths):
    return [file.path for file in project.lint(*paths).files]


@pytest.mark.parametrize("in_git", [False, True])
def test_ignored_files_and_environments_are_left_out(project, in_git):
    project.write(".gitignore", "runs/\n*_generated.py\n")
    project.write("src/.gitignore", "!keep_generated.py\n")
    project.write("env/pyvenv.cfg", "")
    kept = ["a b/größe.py", "nested/inner.py", "src/keep_generated.py"]
    for name in (*kept, "runs/x.py", "src/x_generated.py", "env/lib/x.py", ".tox/x.py"):
        project.write(name, "")
    (project.root / "loop").symlink_to(project.root)
    if in_git:
        for folder in (".", "nested"):
            subprocess.run(["git", "init", "-q", folder], check=True)
    assert linted(project) == kept
    assert linted(project, "runs", "src/x_generated.py") == ["runs/x.py", "src/x_generated.py"]


def test_excludes_apply_to_files_given_by_name(project):
    project.configure('exclude = ["legacy/"]')
    assert linted(project, project.write("legacy/old.py", ""), project.write("new.py", "")) == [
        "new.py"
    ]


def test_files_as_people_save_them(project):
    text = "import jax.numpy as jnp\n\f\né = jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)\n"
    saved = {
        "crlf.py": ("\n" + text).replace("\n", "\r\n").encode(),
        "bom.py": ("\n" + text).encode("utf-8-sig"),
        "latin.py": ("# coding: latin-1\n" + text).encode("latin-1"),
        "undeclared.py": ("\n" + text).encode("latin-1"),
    }
    for name, content in saved.items():
        (project.root / name).write_bytes(content)
    found = [(f.rule, f.location.line, f.location.column) for f in project.lint().findings]
    assert found == [("where-broadcast", 4, 5)] * 3 + [("syntax-error", 4, 1)]
