"""The manual's snippets do what it says, and its links lead somewhere."""

import re
import shlex
import sys

import tomllib

from jaxlint.cli import main
from jaxlint.config.reading import parse_settings
from jaxlint.edits import Subject
from jaxlint.fixes.content import edited_content
from jaxlint.source.callables import Resolver
from jaxlint.source.sources import Sources
from pages import CHECKOUT, blocks

PAGES = [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("rules/*/*/*.md")]
CONFIGURATION = "docs/configuration.md"


def run(command, capsys):
    main([*shlex.split(command.removeprefix("$ jaxlint")), "--python", sys.executable])
    return capsys.readouterr().out


def test_links_lead_to_files_and_headings():
    broken = []
    for page in PAGES:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_block_of_settings_is_accepted(project):
    tables = [tomllib.loads(block) for page in PAGES for block in blocks(page, "toml")]
    tables = [table["tool"]["jaxlint"] for table in tables if "tool" in table]
    assert len(tables) > 5
    for table in tables:
        for name in (*table.get("scripts", ()), *table.get("targets", ())):
            project.write(name, "")
        parse_settings(project.root, table)


def test_the_finding_in_the_readme(monkeypatch, capsys):
    monkeypatch.chdir(CHECKOUT)
    (shown,) = blocks("README.md", "text")
    assert shown in run("examples/spectrum.py", capsys)


def test_scripts_returns_targets_and_suppressions(project):
    settings = [block for block in blocks(CONFIGURATION, "toml") if "[tool.jaxlint]" not in block]
    target, suppressions = blocks(CONFIGURATION, "python")
    project.write("pyproject.toml", "\n".join(settings))
    project.write("data.py", "def load_arrays():\n    raise OSError")
    project.write("tests/data.py", "def make():\n    return 1.0, 2.0")
    project.script(
        """
        import sys, scipy.io, data
        class Corpus:
            def batches(self, batch_size):
                raise OSError
        x, y = data.load_arrays()
        tokens = next(Corpus().batches(int(sys.argv[-1])))["tokens"]
        signal = scipy.io.loadmat("absent.mat")["signal"]
        assert (x.shape, tokens.shape, signal.shape) == ((50000, 64), (512, 512), (4096, 16))
        jnp.sum(x)
        """,
        "train.py",
    )
    loss = target.replace("...", 'return (images @ params["w"]).sum()')
    rest = 'init_params = lambda key: {"w": jnp.ones((784, 10))}\nstep = jnp.add\n'
    project.script(loss + rest, "src/model.py")
    around = "rows, columns = jnp.ones((9, 1)) > 0, jnp.ones(9)\nparams = jnp.ones(1 << 28)\n"
    around += "loss = lambda x: jnp.sin(x).sum()\n"
    project.script(around + suppressions, "hidden.py")
    project.script(around + re.sub("#.*", "", suppressions), "shown.py")

    report = project.lint("train.py", "src/model.py", "hidden.py", "shown.py")
    assert {(file.status, file.reason) for file in report.files} == {("traced", None)}
    found = [(finding.path, finding.rule) for finding in report.findings]
    assert found == [("shown.py", "where-broadcast"), ("shown.py", "unjitted-grad")]


def test_the_python_api(project):
    (code,) = blocks("docs/usage.md", "python")
    names = {}
    exec(compile(code, project.write("usage.py", code), "exec"), names)
    assert names["jaxlint"].check(names["gradient"], names["batch"]) == []


def test_the_largest_size_that_fits(project, capsys):
    (code,) = blocks("docs/memory.md", "python")
    command, _, shown = blocks("docs/memory.md", "console")[-1].partition("\n")
    project.write("pairs.py", code)
    assert run(command, capsys).startswith(shown)


def test_the_fix_that_is_written_out(project):
    code = blocks("docs/writing-a-rule.md", "python")[1]
    exec(code, names := {})
    path = project.script("for _ in range(99):\n    jax.grad(jnp.sin)(1.0)")
    (finding,), sources = project.lint(execute=False).findings, Sources()
    (fix,) = names["propose"](Subject(finding, sources[path], Resolver(sources, project.root)))
    assert b"jax.jit(jax.grad(jnp.sin))(1.0)" in edited_content(fix.edit, path.read_bytes())
