"""`jaxlint memory`. Scripts start with three lines of imports."""

import contextlib
import io
import json
import re
import sys

import jax
import jax.numpy as jnp
import pytest
from hypothesis import given
from hypothesis import strategies as st

import browser
from conftest import UNKNOWN_TO_XLA, Project
from installed_jax import EMBEDS
from jaxlint.cli import main
from jaxlint.engine.fitting import largest_that_fits
from jaxlint.errors import JaxlintError

MiB, GiB = 1 << 20, 1 << 30
MARKUP = "</script><img src=x onerror='document.title=1'><!-- &amp; $data ü𝛼"

BLOCKS = """
    {decorator}
    def block(layer, x):
        return x + jax.nn.gelu(x @ layer[0]) @ layer[1]
    def loss(layers, x):
        for layer in layers:
            x = block(layer, x)
        return x.mean()
    layers = [(jnp.ones((64, 1024)), jnp.ones((1024, 64))) for _ in range(6)]
    jax.jit(jax.grad(loss))(layers, jnp.ones((1 << 19, 64)))
"""
SCRIPTS = {
    "blocks": BLOCKS.format(decorator="# As it is."),
    "checkpointed_blocks": BLOCKS.format(decorator="@jax.checkpoint"),
    "products": f"""
        @jax.jit
        def chain(a, b):
            tag = {MARKUP!r}; wide = a @ b
            return wide @ b.T
        unrelated = jnp.ones(1 << 28)
        for _ in range(1000):
            chain(jnp.ones((8192, 16)), jnp.ones((16, 65536)))
    """,
    "unused_parameter": """
        jax.grad(lambda p: jnp.sin(jnp.sin(p[0])).sum())([jnp.ones(1 << 28), jnp.ones(3)])
    """,
    "fused": """
        jax.jit(lambda x: jnp.exp(x[:, None] - x[None, :])[0])(jnp.ones(1 << 17))
    """,
    "donated": """
        step = jax.jit(lambda state, a, b: state * a[0] * b[0], donate_argnums=0)
        twice = jnp.ones(1 << 20)
        state = step(first := jnp.ones(1 << 28), twice, twice)
        state = step(state, twice, twice)
    """,
    "closure": """
        table = jnp.ones((16384, 16384))
        inner = jax.jit(lambda x: x @ table)
        jax.jit(lambda x: inner(x @ table))(jnp.ones((1, 16384)))
    """,
    "freed": """
        x = jnp.ones(1 << 18)
        for _ in range(3):
            x = jnp.sin(x)
        x = jax.device_put(x)
    """,
    "kept": """
        states = [jnp.ones(1 << 18)]
        for _ in range(3):
            states.append(jnp.sin(states[-1]))
    """,
    "deleted": """
        states = [jnp.ones(1 << 18)]
        for _ in range(3):
            states.append(jnp.sin(states[-1]))
            states[-2].delete()
    """,
    "eager_gradient": """
        def loss(x):
            return jnp.sin(jnp.sin(jnp.sin(x))).sum()
        jax.grad(loss)(jnp.ones(1 << 28))
    """,
    "eager_init": """
        import haiku as hk
        def forward(x):
            return hk.Linear(1)(jnp.einsum("id,jd->ijd", x, hk.Linear(64)(x)))
        hk.transform(forward).init(jax.random.key(0), jnp.ones((4096, 64)))
    """,
    "scanned": """
        def step(u, _):
            return jnp.sin(u), None
        energy = lambda u: jax.lax.scan(step, u, length=1024)[0].sum()
        jax.jit(jax.grad(energy))(jnp.ones(1 << 20))
    """,
    "uncompilable": f"""{UNKNOWN_TO_XLA}
    @jax.jit
    def run(x):
        return unknown.bind(jax.lax.scan(lambda x, _: (x, x @ x), x, length=2)[1]).sum(0)
    run(jnp.ones((8192, 8192)))
    """,
    "stops": """
        x = jnp.ones(1 << 20)
        raise RuntimeError("no further")
    """,
}
SHARDED = """
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
    mesh = Mesh(np.array(jax.devices()), ("data",))
    x = jax.device_put(np.zeros((65536, 256), np.float32), NamedSharding(mesh, P("data")))
    w = jax.device_put(jnp.ones((256, 4096)), NamedSharding(mesh, P()))
    @jax.jit
    def widen(w, x):
        return jnp.tanh(x @ w)
    @jax.jit
    def mix(y, w):
        return (y @ w.T @ w) @ w.T
    mix(widen(w, x), w)
"""
NAMED = """
    # jaxlint: trace pairs(f32[batch, width])
    def pairs(x):
        return x @ x.T
"""


def memory(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(["memory", "--python", sys.executable, *arguments])
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("memory").resolve()


@pytest.fixture(scope="module")
def files(folder):
    project = Project(folder)
    project.configure('memory-budget = "20GiB"')
    for name, text in SCRIPTS.items():
        project.script(text, f"{name}.py")
    with contextlib.chdir(folder):
        status, out, err = memory(".", "--output-format=json", "--html", "page.html")
    assert (status, err) == (1, "")
    return {file["path"].removesuffix(".py"): file for file in json.loads(out)["files"]}


def largest_buffer(section):
    buffer = section["attribution"]["buffers"][0]
    return buffer["bytes"], buffer["role"], buffer["location"]["line"]


def test_a_program_has_the_compilers_totals_and_the_line_of_its_largest_buffer(files):
    types = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in ((8192, 16), (16, 65536))]
    lowered = jax.jit(lambda a, b: a @ b @ b.T).lower(*types)
    xla = lowered.compile({"xla_disable_hlo_passes": "dot-library-rewriter"}).memory_analysis()
    (section,) = [s for s in files["products"]["sections"] if s["kind"] == "program"]
    assert (section["basis"], section["backend"]) == ("compiled", "cpu")
    assert section["arguments"] == xla.argument_size_in_bytes
    assert section["results"] == xla.output_size_in_bytes
    assert section["temporaries"] == xla.temp_size_in_bytes >= 2 * GiB
    assert section["held"] == GiB
    assert section["attribution"]["basis"] == "compiled"
    assert largest_buffer(section) == (2 * GiB, "activation", 6)


def test_the_parts_add_up(files):
    for section in (section for file in files.values() for section in file["sections"]):
        parts = sum(section[part] for part in ("arguments", "results", "temporaries", "constants"))
        assert section["peak"] == parts - section["reused"] == section["total"] - section["held"]


def test_what_the_compiler_fuses_away_is_not_memory(files):
    section = files["fused"]["sections"][0]
    assert max(section["total"], section["attribution"]["bytes"]) < 4 * MiB


def test_donated_and_repeated_arguments_count_once(files):
    (section,) = [s for s in files["donated"]["sections"] if s["kind"] == "program"]
    assert section["reused"] == GiB
    assert section["attribution"]["bytes"] == GiB + 4 * MiB
    assert section["total"] == pytest.approx(GiB + 4 * MiB, abs=1024)


def test_a_closed_over_array_is_a_constant_and_is_copied_only_if_embedded(files):
    section = files["closure"]["sections"][0]
    assert (section["constants"], section["held"]) == (GiB, GiB * EMBEDS)
    assert section["temporaries"] < MiB
    assert largest_buffer(section) == (GiB, "constant", 4)


@pytest.mark.parametrize(("name", "arrays"), [("freed", 2), ("kept", 4), ("deleted", 2)])
def test_an_eager_array_counts_until_python_lets_go_of_it(files, name, arrays):
    assert files[name]["total"] == arrays * MiB


def test_an_eager_gradient_is_one_stretch_with_its_residuals(files):
    section = files["eager_gradient"]["sections"][0]
    assert (section["name"], section["basis"]) == ("eager grad", "liveness")
    assert section["arguments"] == GiB
    buffers = section["attribution"]["buffers"]
    assert sum(b["count"] for b in buffers if b["role"] == "residual") >= 3


def test_a_gradient_of_zeros_is_part_of_the_same_stretch(files):
    section, *others = files["unused_parameter"]["sections"]
    assert section["name"] == "eager grad" and section["results"] < 2 * GiB
    assert max(other["total"] for other in others) < 2 * GiB


def test_an_eager_init_names_its_largest_line(files):
    section = files["eager_init"]["sections"][0]
    assert (section["name"], section["location"]["line"]) == ("eager init", 7)
    assert largest_buffer(section) == (4 * GiB, "activation", 6)
    assert "parameter" in {buffer["role"] for buffer in section["attribution"]["buffers"]}


def test_stacked_residuals_point_at_the_expression_saved(files):
    assert largest_buffer(files["scanned"]["sections"][0]) == (4 * GiB, "residual", 5)


def test_the_buffers_explain_the_compilers_total(files):
    for name in ("blocks", "checkpointed_blocks", "products", "scanned"):
        section = files[name]["sections"][0]
        assert section["attribution"]["bytes"] == pytest.approx(section["total"], rel=0.1)


def test_advice_has_the_figures_of_the_code_as_it_would_be_rewritten(files):
    before, after = files["blocks"], files["checkpointed_blocks"]
    assert (before["fits"], after["fits"]) == (False, True)
    assert after["sections"][0]["advice"] is None
    advice = before["sections"][0]["advice"]
    assert advice["text"].startswith("wrap each call of `block` in `jax.checkpoint`")
    assert advice["before"] == before["total"]
    # The cheapest that fits saves the matrix products, and so keeps six more of 2 GiB at most.
    assert after["total"] <= advice["after"] <= min(20 * GiB, after["total"] + 12 * GiB)


def test_a_program_that_does_not_compile_has_only_what_is_certain(files):
    section = files["uncompilable"]["sections"][0]
    assert (section["basis"], section["backend"]) == ("liveness", None)
    assert "no_such_call" in section["caveats"][0]
    assert section["total"] == 4 * 256 * MiB


def test_a_script_that_stops_says_so(files):
    assert files["stops"]["status"] == "partial"
    assert "no further" in files["stops"]["reason"]


def test_sharded_programs_are_per_device(project):
    project.script(SHARDED)
    status, out, _ = memory("script.py", "--devices", "8", "--output-format=json")
    sections = {s["name"]: s for s in json.loads(out)["files"][0]["sections"]}
    assert status == 0
    assert (sections["widen"]["devices"], sections["widen"]["results"]) == (8, GiB // 8)
    # Only the compiler knows that the result of `widen` is sharded.
    assert sections["mix"]["arguments"] == GiB // 8 + 4 * MiB
    assert sections["mix"]["attribution"]["bytes"] < GiB // 2
    assert max(section["total"] for section in sections.values()) < GiB // 2


def test_the_largest_size_that_fits_in_a_table(project):
    project.script(NAMED)
    before = project.snapshot()
    status, out, _ = memory("script.py", "--fit", "batch", "--size", "width=8", "--budget", "80GiB")
    largest = max(n for n in range(200_000) if 4 * n * (n + 8) <= 80 * GiB)
    assert status == 0
    assert f"batch = {largest} is the largest that fits in 80.0 GiB" in out
    assert "estimated for an accelerator" in out
    assert re.search(
        rf"80.0 GiB +f32\[{largest},{largest}\] +result +dot_general +script.py:6", out
    )
    assert project.snapshot() == before


@given(
    st.tuples(st.integers(0, 10**9), st.integers(1, 10**7), st.integers(0, 1000)),
    st.integers(1, 10**12),
    st.integers(1, 4096),
    st.integers(1, 8),
)
def test_the_search_ends_on_the_boundary(terms, budget, start, step):
    def total(n):
        return terms[0] + terms[1] * n + terms[2] * n * n

    tried = []
    fit = largest_that_fits(
        "n", lambda ns: tried.extend(ns) or [*map(total, ns)], budget, start, step
    )
    assert fit.next_value == (fit.value or 0) + step
    assert (total(fit.value) if fit.value else 0) <= budget < total(fit.next_value)
    assert all(n % step == 0 for n in tried)
    assert len(tried) <= 16


@given(st.integers(1, 10**6), st.integers(1, 10**4))
def test_the_search_ends_where_memory_grows_in_jumps(budget, jump):
    fit = largest_that_fits("n", lambda sizes: [n // jump * 1000 for n in sizes], budget, 8, 1)
    assert fit.next_value == (budget // 1000 + 1) * jump


def test_the_search_gives_up_on_a_size_that_changes_nothing():
    with pytest.raises(JaxlintError, match="does not grow with `n`"):
        largest_that_fits("n", lambda sizes: [5] * len(sizes), 10, 8, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.py", "missing.py"),
        ("plain.py", "nothing was measured"),
        ("script.py --devices 0", "above 0"),
        ("script.py --budget lots", "expected a size"),
        ("script.py --size 4", "NAME=N"),
        ("script.py --multiple-of 4", "goes with --fit"),
        ("script.py --max-growth 5%", "goes with --against"),
        ("script.py --against HEAD --max-growth 0.1", "a percentage such as 10%"),
        ("script.py --against HEAD --budget 1GiB", "cannot go with"),
        ("--html plain.py script.py", "ends in .html"),
        ("script.py --html nowhere/page.html", "no folder"),
        ("script.py --fit length --budget 1GiB", "a size named `length`"),
        ("script.py --fit batch", "needs a budget"),
    ],
)
def test_bad_input(project, arguments, message):
    project.script(NAMED)
    project.write("plain.py", "print(1)\n")
    status, _, err = memory(*arguments.split())
    assert status == 2
    assert message in err


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if browser.EXECUTABLE is None:
        pytest.skip("Chromium is not installed")
    with contextlib.closing(browser.Browser(tmp_path_factory.mktemp("profile"))) as started:
        yield started


@pytest.fixture
def page(chromium, files, folder):
    chromium.open(folder / "page.html")
    titles = chromium.texts("nav > *")
    chromium.click(f"nav > :nth-child({titles.index('3.0 GiBchain at products.py:10') + 1})")
    yield chromium
    assert chromium.seen("Runtime.exceptionThrown") == chromium.seen("Log.entryAdded") == []
    requests = chromium.seen("Network.requestWillBeSent")
    assert [request["request"]["url"] for request in requests] == [(folder / "page.html").as_uri()]


def test_choosing_a_buffer_on_the_page_shows_its_source(page):
    assert page.texts("#basis, #place, #source mark") == [
        f"estimated for an accelerator with the CPU compiler of JAX {jax.__version__}",
        "products.py:6",
        "a @ b",
    ]
    page.click("#buffers tr:nth-child(2)")
    assert page.texts("#place, #source mark") == ["products.py:8", "jnp.ones(1 << 28)"]


def test_choosing_a_moment_on_the_page_lists_its_buffers(page):
    assert "2.0 GiB" in page.texts("#buffers td:first-child")
    page.click("#chart", across=0.1)
    assert "step 1 " in page.texts("#step")[0]
    assert page.texts("#buffers td:first-child") == ["1.0 GiB", "4.0 MiB", *["512.0 KiB"] * 2]


def test_the_page_has_the_verdict_the_roles_and_the_lines_and_cuts_nothing_off(page):
    assert page.texts("#verdict") == ["products.py: fits: peak 3.0 GiB"]
    assert "activations2.0 GiB" in page.texts("#groups > div")
    page.click("#lines tr:nth-child(2)")
    assert page.texts("#place, #source mark") == ["products.py:8", "jnp.ones(1 << 28)"]
    boxes = "[...document.querySelectorAll('html, .scrolls, td, #source')]"
    assert page.evaluate(f"{boxes}.filter(box => box.scrollWidth > box.clientWidth).length") == 0


def test_source_text_on_the_page_stays_text(page):
    assert MARKUP in page.texts("#source")[0]
    assert page.evaluate("[document.title, document.images.length]") == ["jaxlint memory", 0]


def test_a_run_that_stopped_does_not_pass_a_budget(project, capsys):
    project.script("jnp.ones(8) + 1\nopen('absent.csv')\njnp.ones((99999, 99999)) + 1")
    command = ["memory", "script.py", "--python", sys.executable, "--budget", "1GiB"]
    assert main([*command, "--output-format", "json"]) == 2
    out, err = capsys.readouterr()
    assert json.loads(out)["files"][0]["fits"] is None
    assert "may be over the budget" in err
    assert main([*command, "--size", "bacth=3"]) == 2
    assert "a size named `bacth`" in capsys.readouterr().err
