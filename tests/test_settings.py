"""pyproject.toml, and the comments that suppress findings."""

import pytest

from jaxlint.config import Projects
from jaxlint.errors import JaxlintError
from jaxlint.shared.units import parse_bytes

WIDE = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
GRAD = "for _ in range(5):\n    jax.grad(jnp.sin)(1.0)\n"


def places(report):
    return [(f.location.path, f.location.line, f.rule) for f in report.findings]


def test_select_ignore_thresholds_and_files(project):
    project.configure("""
        exclude = ["vendor"]
        per-file-ignores = { "sketches/*.py" = ["where-broadcast"] }
        thresholds.unjitted-grad = { calls = 5 }
    """)
    for name in ("a.py", "sketches/b.py", "vendor/c.py"):
        project.script(f"{WIDE}\n{GRAD}", name)
    where, grads = (
        ("a.py", 4, "where-broadcast"),
        [
            ("a.py", 6, "unjitted-grad"),
            ("sketches/b.py", 6, "unjitted-grad"),
        ],
    )
    assert places(project.lint()) == [where, *grads]
    assert places(project.lint(ignore=["where-broadcast"])) == grads
    project.configure('select = ["unjitted-init"]\nignore = ["where-broadcast"]')
    assert places(project.lint("a.py")) == []
    assert places(project.lint("a.py", select=["where-broadcast"])) == [where]


def test_suppression_comments(project):
    project.script(f"""
        {WIDE}  # jaxlint: ignore[where-broadcast]
        {WIDE}  # noqa  # jaxlint: ignore[unjitted-grad, where_broadcast] it is a table
        # jaxlint: ignore
        {WIDE}
        {WIDE}  # jaxlint: ignore[unjitted-grad]
        {WIDE}, "# jaxlint: ignore"
        {WIDE}  # jaxlint: ignore[where-brodcast]
        {WIDE}  # jaxlint: ignore where-broadcast
        # jaxlint: ignroe
    """)
    project.script(f"{WIDE}\n# jaxlint: ignore-file[where-broadcast]", "whole.py")
    report = project.lint()
    assert places(report) == [("script.py", line, "where-broadcast") for line in (8, 9, 10, 11)]
    assert report.notices == [
        "script.py:10: unknown rule `where-brodcast`; did you mean `where-broadcast`?",
        "script.py:11: write the rules in brackets, as in `# jaxlint: ignore[rule]`",
        "script.py:12: unknown directive `ignroe`; did you mean `ignore`?",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("selct = []", "unknown setting `selct`; did you mean `select`?"),
        ("interpreter = 3", "expected the path of a Python interpreter"),
        ('ignore = ["scan-residual"]', "did you mean `scan-residuals`?"),
        ("exclude = 3", "expected a list of strings, got 3"),
        ("thresholds.scan-residuals = { byte = 1 }", "did you mean `bytes`?"),
        ('thresholds.scan-residuals = "1GB"', "scan-residuals = { bytes = '1GB' }"),
        ('memory-limit = "lots"', 'expected a size such as "256MiB"'),
        ("time-limit = 0", "above 0"),
        ("sizes = { batch = 1.5 }", "whole number"),
        ('targets = { "absent.py" = ["f()"] }', "there is no file `absent.py`"),
        ('targets = { "pyproject.toml" = ["f"] }', "a target is a call"),
        ("select = [", "pyproject.toml: "),
    ],
)
def test_bad_settings_are_named(project, text, message):
    project.configure(text)
    with pytest.raises(JaxlintError) as raised:
        project.lint()
    assert message in str(raised.value)


def test_settings_as_editors_save_them(project):
    text = "[tool.jaxlint]\r\nTime_Limit = 5\r\nsizes = {\r\n  batch = 8,\r\n}\r\n"
    (project.root / "pyproject.toml").write_bytes(text.encode("utf-8-sig"))
    settings = Projects([]).settings_for(project.root)
    assert (settings.time_limit, settings.sizes) == (5, {"batch": 8})


def test_each_file_takes_the_nearest_settings(project):
    project.configure("time-limit = 1")
    project.write("own/pyproject.toml", "[tool.jaxlint]\ntime-limit = 2")
    project.write("inherits/pyproject.toml", "[project]")
    projects = Projects([])
    limits = [projects.settings_for(project.root / f).time_limit for f in ("own", "inherits")]
    assert limits == [2, 1]


@pytest.mark.parametrize(
    ("written", "count"),
    [("80GB", 80 * 10**9), ("80 GiB", 80 << 30), (8e10, 80 * 10**9), ("1.5kib", 1536), (0, 0)],
)
def test_sizes(written, count):
    assert parse_bytes(written) == count


@pytest.mark.parametrize("written", ["", "-1", "1..2MB", "1e999", True, "3 XB", [1]])
def test_what_is_not_a_size(written):
    with pytest.raises(ValueError, match="expected a size"):
        parse_bytes(written)
