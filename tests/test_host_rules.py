"""The rules on what Python does around the programs, at their edges. Each line marked `#!` is
to be reported, by the rule that the script's name starts with."""

import json
import textwrap

import jax
import jax.numpy as jnp
import pytest

import jaxlint

RULES = {
    "recompile": "recompile",
    "tracer": "tracer-misuse",
    "effect": "trace-side-effect",
    "update": "discarded-update",
    "timing": "unsynced-timing",
    "sync": "host-sync",
}
SETTINGS = f"select = {json.dumps(list(RULES.values()))}\n"
STEP = """
import time
@jax.jit
def step(x):
    return jnp.tanh(x @ x)
x = step(jnp.ones((64, 64))).block_until_ready()
"""


def stepping(text):
    return STEP.lstrip() + textwrap.dedent(text).lstrip("\n")


SCRIPTS = {
    "recompile_static_object": """
        class Settings:
            gain = 2.0
        scale = jax.jit(lambda x, settings: x * settings.gain, static_argnums=1)
        for _ in range(20):
            scale(jnp.ones(2), Settings())  #!
        """,
    "recompile_method_in_while_loop": """
        class Solver:
            def _step(self, x):
                return x / 2
            def step(self, x):
                return jax.jit(self._step)(x)  #!
        x, solver, n = jnp.ones(2), Solver(), 0
        while n < 50:
            x, n = solver.step(x), n + 1
        """,
    "recompile_growing_list": """
        total, items = jax.jit(lambda items: sum(items)), [jnp.ones(2)]
        for _ in range(10):
            items.append(total(items))  #!
        """,
    "recompile_lengths_that_may_repeat": """
        mean = jax.jit(lambda x: x.mean())
        for i in range(500):
            mean(np.ones(1 + i % 300))  #!
        """,
    "recompile_integer_zero": """
        add, total = jax.jit(lambda total, x: total + x.sum()), 0
        for _ in range(10):
            total = add(total, jnp.ones(2))  #!
        """,
    "recompile_on_some_turns": """
        step, x = jax.jit(lambda x: x / 2), jnp.ones(2)
        for i in range(5000):
            x = step(x)
            if i % 100 == 0:
                jax.jit(lambda x: x.sum())(x)  #!
        """,
    "recompile_through_eager_updates": """
        slope, w = jax.jit(lambda w, gain: w * gain, static_argnums=1), jnp.ones(2)
        for epoch in range(10):
            for _ in range(20):
                w = w - slope(w, epoch / 10)  #!
        """,
    "recompile_not_a_few_phases": """
        step, x = jax.jit(lambda x, rate: x * rate, static_argnums=1), jnp.ones(2)
        for i in range(3000):
            x = step(x, 0.1 ** (i // 1000))
        """,
    "recompile_not_different_lambdas": """
        for function in [lambda x: x + 1, lambda x: x + 2, lambda x: x + 3, lambda x: x + 4,
                         lambda x: x * 1, lambda x: x * 2, lambda x: x * 3, lambda x: x * 4]:
            jax.jit(function)(1.0)
        """,
    "recompile_not_in_a_short_while_loop": """
        n = 0
        while n < 5:
            n += 1
            jax.jit(lambda x: x * n)(1.0)
        """,
    "recompile_not_buckets_warmed_up": """
        double = jax.jit(lambda x: 2 * x)
        for size in range(1, 11):
            double(np.ones(size))
            jax.jit(lambda x: x + 1).lower(np.ones(size)).compile()
        for _ in range(500):
            double(np.ones(4))
        """,
    "recompile_not_eager_shard_map": """
        def body(x):
            for i in range(12):
                x = jnp.concatenate([x, x[:1]])
            return x
        spec, mesh = jax.P("i"), jax.sharding.Mesh(jax.devices()[:1], ("i",))
        jax.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec)(jnp.ones(2))
        """,
    "recompile_not_in_a_target_that_may_be_jitted": """
        # jaxlint: trace layers(f32[4])
        def layers(x):
            for _ in range(12):
                x = jax.lax.fori_loop(0, 3, lambda _, y: y * 2, x)
            return x
        """,
    "tracer_in_vmap": """
        def clip(x):
            while x > 1:  #!
                x = x / 2
            return x
        jax.vmap(clip)(jnp.ones(3))
        """,
    "tracer_as_a_size": "jax.jit(lambda n: jnp.zeros(n))(3)  #!",
    "tracer_stored_in_numpy": """
        @jax.jit
        def fill(x):
            table = np.zeros(3)
            table[0] = x  #!
        fill(1.0)
        """,
    "tracer_leaked_from_grad": """
        seen = []
        jax.grad(lambda x: seen.append(x) or x)(1.0)
        jnp.sin(seen[0])  #!
        """,
    "tracer_leaked_from_scan_in_jit": """
        @jax.jit
        def run(xs):
            states = []
            def body(carry, x):
                states.append(carry)  #!
                return carry + x, None
            jax.lax.scan(body, 0.0, xs)
            return jnp.stack(states) * 2
        run(jnp.ones(3))
        """,
    "tracer_in_annotated_jit": """
        from jaxtyping import Array, Float
        def clip(x):
            return x if x.max() < 1 else x / 2  #!
        def outer(x: Float[Array, "4"]):
            return jax.jit(clip)(x)
        """,
    "tracer_not_from_tracing_a_target": """
        from jaxtyping import Array, Float
        # jaxlint: trace declared(f32[4])
        # jaxlint: trace uses_the_latest(f32[4])
        latest = []
        def declared(x):
            latest.append(x)
            return float(x.sum())
        def uses_the_latest(x):
            return x + latest[-1]
        def annotated(x: Float[Array, "4"], rate: float):
            body = lambda c, _: (c * 2 if rate > 0.1 else c, None)
            return np.asarray(jax.lax.scan(body, x, length=2)[0])
        def guessed(x):
            return jnp.sin(x) if x.sum() > 0 else x
        """,
    "tracer_not_after_a_made_up_branch": """
        if jnp.ones((2048, 2048)).sum() > 0:
            pass
        else:
            jax.jit(lambda *xs: float(xs[0]))(1.0)
        """,
    "tracer_not_of_a_librarys_transformation": """
        import haiku as hk
        model = hk.transform(lambda x: hk.nets.MLP([3, 2])(x))
        hk.to_dot(model.apply)(model.init(jax.random.key(0), jnp.ones(2)), None, jnp.ones(2))
        """,
    "effect_closure_variable": """
        def main():
            rate = 0.1
            step = jax.jit(lambda x: x * rate)  #!
            for epoch in range(5):
                jax.grad(step)(1.0)
                rate *= 0.5
        main()
        """,
    "effect_arrays_changed": """
        mask, scale = np.ones(3, np.float32), jnp.float32(1.0)
        masked = jax.jit(lambda x: x * mask)  #!
        @jax.jit
        def scaled(x):
            return x * scale  #!
        for i in range(3):
            masked(1.0), scaled(1.0)
            mask[i], scale = 0, scale * 2
        """,
    "effect_iterator_in_a_loop_body": """
        items = iter(range(10))
        jax.lax.fori_loop(0, 10, lambda i, total: total + next(items), 0)  #!
        """,
    "effect_imported_under_other_names": """
        from numpy.random import normal as draw
        from time import monotonic as seconds
        @jax.jit
        def noisy(x):
            x = x + draw()  #!
            return x + seconds()  #!
        noisy(1.0), noisy(2.0)
        """,
    "effect_of_a_method_on_skipped_turns": """
        class Agent:
            def __init__(self):
                self.rate, self.act = 1.0, jax.jit(self._act)
            def _act(self, x):
                return x * self.rate  #!
            def decay(self):
                self.rate *= 0.9
        agent = Agent()
        for i in range(200):
            agent.act(1.0)
            if i % 20 == 19:
                agent.decay()
        """,
    "effect_shared_by_a_batch": """
        import scipy.stats
        jax.vmap(lambda x: x + scipy.stats.norm.rvs())(jnp.ones(3))  #!
        jax.vmap(lambda x: x + scipy.stats.norm.rvs(random_state=0))(jnp.ones(3))
        """,
    "effect_of_a_clock_unless_only_logged": """
        import time
        @jax.jit
        def logs(x):
            start = time.time()
            seconds = time.time() - start
            print(f"built in {seconds:.1f} s")
            return x
        @jax.jit
        def prints_on_each_call(x):
            jax.debug.print("{}", time.time())  #!
        for x in (1.0, 2.0):
            logs(x), prints_on_each_call(x)
        """,
    "effect_not_the_same_value_again": """
        scale = jax.jit(lambda x: x / size)
        for batch in np.ones((100, 4)):
            size = len(batch)
            scale(batch)
        """,
    "effect_not_types_or_shadowed_names": """
        params, i = {"w": jnp.ones(3)}, 0
        @jax.jit
        def zeros(x):
            return jax.tree.map(jnp.zeros_like, params), [x * i for i in range(2)]
        for i in range(5):
            params = {"w": params["w"] + 1}
            zeros(1.0)
        """,
    "effect_not_in_a_context_of_the_trace": """
        import collections
        stack = []
        class Frame:
            def __init__(self):
                self.counts = collections.Counter()
            def name(self, kind):
                self.counts[kind] += 1
        @jax.jit
        def apply(x):
            stack.append(Frame())
            stack[-1].name("linear")
            stack.pop()
            return x
        apply(1.0), apply(2.0)
        """,
    "effect_not_in_an_initialiser": """
        import flax.linen as nn
        class Scale(nn.Module):
            @nn.compact
            def __call__(self, x):
                return x * self.param("w", lambda key: jnp.asarray(np.random.randn(3)))
        variables, apply = Scale().init(jax.random.key(0), 1.0), jax.jit(Scale().apply)
        apply(variables, 1.0), apply(variables, 2.0)
        """,
    "update_on_a_turn_that_is_skipped": """
        def main():
            x = jnp.zeros(3)
            for i in range(1000):
                x = jax.jit(jnp.sin)(x)
                if i == 500:
                    x.at[0].set(1.0)  #!
        main()
        """,
    "timing_each_step": stepping("""
        for _ in range(1000):
            start = time.time()
            x = step(x)
            took = time.time() - start  #!
            print(took, x)
        """),
    "timing_long_benchmark": stepping("""
        def benchmark(function, clock=time.perf_counter):
            start = clock()
            for _ in range(1000):
                function(x)
            return clock() - start  #!
        benchmark(step)
        """),
    "timing_with_progress": stepping("""
        start = time.time()
        for i in range(20):
            x = step(x)
            if i == 10:
                print(i)
        print(time.time() - start)  #!
        start = time.time()
        for i in range(45):
            x = step(x)
            if i % 10 == 9:
                print(x)
        print(time.time() - start)
        """),
    "timing_uncalled": stepping("""
        start = time.time()
        y = step(x)
        y.block_until_ready  #!
        print(time.time() - start)
        """),
    "timing_through_a_helper": stepping("""
        now, invert = lambda: time.time(), jax.jit(jnp.linalg.inv)
        invert(x).block_until_ready()
        start = now()
        invert(x)
        print(now() - start)  #!
        """),
    "timing_an_eager_product": stepping("""
        start = time.time()
        a = jnp.ones((512, 512))
        a @ a
        print(time.time() - start)  #!
        """),
    "timing_not_a_frame_rate": stepping("""
        start = time.time()
        step(x)
        time.sleep(max(0, 0.01 - (time.time() - start)))
        """),
    "timing_not_a_steady_pipeline": stepping("""
        last = time.time()
        for _ in range(100):
            previous, x = x, step(x)
            previous.block_until_ready()
            now = time.time()
            print(now - last)
            last = now
        """),
    "timing_not_when_a_stub_may_wait": stepping("""
        import wandb
        start = time.time()
        jax.block_until_ready(wandb.log({"x": step(x)}))
        print(time.time() - start)
        """),
    "timing_of_what_was_compiled_ahead": stepping("""
        start = time.time()
        ready = step.lower(x).compile()
        print(time.time() - start)
        start = time.time()
        ready(x)
        print(time.time() - start)  #!
        """),
    "timing_not_data_loading": stepping("""
        start = time.time()
        images = jnp.asarray(np.ones((512, 512))) / 255
        print(time.time() - start)
        """),
    "sync_in_a_helper_behind_a_flag": stepping("""
        verbose = True
        def report(x):
            if verbose:
                print(x.sum().item())  #!
                print(x.max().item())
        for _ in range(100):
            x = step(x)
            report(x)
        """),
    "sync_in_a_while_loop": stepping("""
        class meter:
            record = id
        n = 0
        while n < 500:
            x, n = step(x), n + 1
            meter.record(float(x[0, 0]))  #!
        """),
    "sync_not_in_short_or_converging_loops": stepping("""
        for _ in (n for n in range(20)):
            x = step(x)
            print(x)
        while x.sum() > 0:
            x = step(x)
        """),
    "sync_not_after_a_guard_clause": stepping("""
        for i in range(500):
            x = step(x)
            if i > 2 and i % 100:
                continue
            print(x)
        """),
    "sync_not_when_timing_each_step": stepping("""
        for _ in range(500):
            start = time.time()
            x = step(x)
            print(x)
            print(time.time() - start)
        """),
}
SLOW = "def slow(x):\n    for _ in range(9):\n        x = jax.jit(lambda y: y @ y)(x)\n    return x"
NOTEBOOKS = {
    "timing_magics": [
        STEP,
        "%timeit step(x)  #!\n%timeit step(x).block_until_ready()",
        "%%timeit  #!\ny = step(x)",
    ],
    "recompile_not_a_baseline": [
        STEP + SLOW,
        "%timeit slow(x).block_until_ready()\n%timeit step(x).block_until_ready()",
    ],
    "effect_not_an_experiment": [
        "g = 0.0\nshift = jax.jit(lambda x: x + g)\nprint(shift(1.0))",
        "g = 10.0\nprint(shift(1.0))",
    ],
    "update_not_a_cells_result": ["x = jnp.ones(3)\nx.at[0].set(2.0)  #!\nx.at[0].set(2.0)"],
}
UNTRACED = """
    import functools, time

    @jax.jit
    def branches(x):
        norm = jnp.linalg.norm(x)
        if norm > 1:  #! tracer-misuse
            return x / norm
        return x

    @functools.partial(jax.jit, static_argnames="n")
    def converts(x, n, mask, limit=3):
        if n > 1 and x.shape[0] > 1:
            x = x * int(n) * float(limit)
        if mask is None or limit > 2:
            x = x * np.sqrt(len(x))
        return np.exp(x)  #! tracer-misuse

    @jax.jit
    def noisy(x):
        return x + np.random.rand()  #! trace-side-effect

    @jax.jit
    def seeded(x):
        np.random.seed(0)
        return x + np.random.rand()

    def kernel(x_ref, table):
        x_ref.at[0].set(1.0)
        table.at[0].add(1.0)  #! discarded-update

    def main():
        for rate in range(100):
            jax.jit(lambda x: x * rate)(1.0)  #! recompile
            jax.jit(seeded)(1.0)
        jax.block_until_ready(seeded)(1.0)  #! unsynced-timing
        seeded.block_until_ready()  #! unsynced-timing
        jax.block_until_ready(seeded(1.0)), seeded(1.0).block_until_ready()
    """


def marked(text, first=1):
    lines = enumerate(textwrap.dedent(text).lstrip("\n").split("\n"), first)
    return [(n, line.partition("#!")[2].strip()) for n, line in lines if "#!" in line]


def notebook(cells):
    sources = ["import jax\nimport jax.numpy as jnp", *(cell.lstrip("\n") for cell in cells)]
    return json.dumps({"cells": [{"cell_type": "code", "source": text} for text in sources]})


@pytest.fixture(scope="module")
def results(lint_scripts):
    files = {f"{name}.ipynb": notebook(cells) for name, cells in NOTEBOOKS.items()}
    return lint_scripts(SCRIPTS, SETTINGS, files)


@pytest.mark.parametrize("name", SCRIPTS)
def test_script(results, name):
    (file, findings), rule = results[name], RULES[name.partition("_")[0]]
    assert file.status == "traced" or rule == "tracer-misuse", file.reason
    expected = [(rule, line) for line, _ in marked(SCRIPTS[name], first=4)]
    assert [(finding.rule, finding.line) for finding in findings] == expected


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_notebook(results, name):
    (file, findings), rule = results[f"{name}.ipynb"], RULES[name.partition("_")[0]]
    assert file.status == "traced", file.reason
    cells = enumerate(NOTEBOOKS[name], start=2)
    expected = [(rule, cell, line) for cell, text in cells for line, _ in marked(text)]
    assert [(f.rule, f.location.cell, f.line) for f in findings] == expected


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("recompile_static_object", "the static `settings` is a new `Settings` each time"),
        ("recompile_method_in_while_loop", "at least 12 times: a new function is jitted"),
        ("recompile_growing_list", "10 times: the number of its arrays goes from 1 to 2"),
        ("recompile_integer_zero", "2 times: `total` is a weak i32[], then f32[]"),
        ("recompile_lengths_that_may_repeat", "at least"),
        ("recompile_on_some_turns", "at least 9 times"),
        ("sync_in_a_helper_behind_a_flag", "100 times"),
    ],
)
def test_a_finding_says_what_and_how_often(results, name, words):
    assert words in results[name][1][0].message


def test_the_source_alone(project):
    project.configure(SETTINGS)
    project.script(UNTRACED)
    findings = project.lint(execute=False).findings
    assert [(finding.line, finding.rule) for finding in findings] == marked(UNTRACED, first=4)


def test_the_python_api_sees_compilations_and_leaves_jax_as_it_was():
    def sweep(x):
        return [jax.jit(lambda x, n=n: x * n)(x) for n in range(10)]

    block = jax.block_until_ready
    assert [finding.rule for finding in jaxlint.check(sweep, jnp.ones(2))] == ["recompile"]
    assert jax.block_until_ready is block
    assert float(sweep(1.0)[3]) == 3.0
