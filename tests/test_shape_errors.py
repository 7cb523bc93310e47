"""What JAX and the frameworks reject, with the line at fault and each operand's."""

import pytest

# `# here` marks the finding, and `# from TYPE` each operand that it must point to.
REJECTED = {
    "eager": """
        a = jnp.ones((3, 4))  # from f32[3,4]
        b = jnp.ones((5, 6))  # from f32[5,6]
        print(a @ b)  # here
        """,
    "jit_arguments": """
        @jax.jit
        def f(w, x):
            h = jnp.tanh(x)  # from f32[8,5]
            return h @ w  # here
        w = jnp.ones((4, 2))  # from f32[4,2]
        print(f(w, jnp.ones((8, 5))))
        """,
    "numpy_operand": """
        labels = np.zeros(7, np.float32)  # from f32[7]
        scores = jnp.ones(8)  # from f32[8]
        print(scores - labels)  # here
        """,
    "dtype": """
        counts = jnp.arange(3)  # from i32[3]
        jax.grad(jnp.sum)(counts)  # here
        """,
    "float_index": "print(jnp.ones(3)[jnp.ones(2)])  # here",
    "not_a_scalar": "jax.grad(jnp.sin)(jnp.ones(3))  # here",
    "reshape": "jnp.ones(10).reshape(3, 4)  # here",
    "pytree": "jax.tree.map(jnp.add, {'a': 1.0}, {'b': 1.0})  # here",
    "carry": "jax.lax.scan(lambda c, x: (jnp.ones(2), x), jnp.ones(3), jnp.ones(5))  # here",
    "vmap": "jax.vmap(jnp.add)(jnp.ones(3), jnp.ones(4))  # here",
    "cond": "jax.lax.cond(True, lambda: jnp.ones(2), lambda: jnp.ones(3))  # here",
    "unpacked": "first, second = jax.tree.unflatten(jax.tree.structure([0, 0]), [1])  # here",
    "linen": """
        import flax.linen as nn
        variables = nn.Dense(2).init(jax.random.key(0), jnp.ones(3))
        wider = jnp.ones(5)  # from f32[5]
        nn.Dense(2).apply(variables, wider)  # here
        """,
    "equinox": """
        import equinox as eqx
        layer = eqx.nn.Linear(3, 2, key=jax.random.key(0))
        batch = jnp.ones((8, 3))  # from f32[8,3]
        layer(batch)  # here
        """,
    "after_a_cut_loop": """
        step, w, losses = jax.jit(lambda w: (w * 0.9, w.sum())), jnp.ones((4, 2)), []
        for _ in range(5000):
            w, loss = step(w)
            losses.append(loss)
        print(jnp.ones((8, 5)) @ w)  # here
        """,
    "reported_and_exits": """
        import sys
        try:
            jnp.ones(3) + jnp.ones(4)  # here
        except Exception as error:
            sys.exit(str(error))
        """,
}
# A real run gets past each of these, or fails for another reason.
OTHERS = {
    "counter": """
        n, w = 0, jnp.ones(3)
        for _ in range(500):
            w, n = jnp.sin(w), n + 1
        print(jnp.ones(500).reshape(n, 1))
        """,
    "history_of_an_object": """
        class Trainer:
            history = []
            def step(self):
                self.history.append(jnp.sin(1.0))
        trainer = Trainer()
        for _ in range(3000):
            trainer.step()
        print(jnp.array(trainer.history) + jnp.ones(3000))
        """,
    "one_device": "n = jax.local_device_count()\nprint(jnp.ones(64).reshape(n, 8))",
    "pmap": "jax.pmap(jnp.sin)(jnp.ones((8, 3)))",
    "missing_package": "import absent\nprint(jnp.dot(jnp.ones(3), absent.load()))",
    "wrong_keyword": "print(jnp.ones(3, shapes=2))",
    "guessed_arguments": "def f(x):\n    return x @ jnp.ones((7777, 3))",
}


@pytest.fixture(scope="module")
def results(lint_scripts):
    return lint_scripts(REJECTED | OTHERS)


@pytest.mark.parametrize("name", REJECTED)
def test_a_rejection_is_one_finding(results, name):
    lines = dict(enumerate(REJECTED[name].lstrip("\n").splitlines(), start=4))
    file, findings = results[name]
    at_fault = [("shape-error", n) for n, line in lines.items() if line.endswith("# here")]
    assert [(finding.rule, finding.line) for finding in findings] == at_fault, file.reason
    for number, line in lines.items():
        if array_type := line.partition("# from ")[2]:
            labels = [r.message for r in findings[0].related if r.location.line == number]
            assert array_type in " ".join(labels), findings[0].related


@pytest.mark.parametrize("name", OTHERS)
def test_the_dry_run_causes_none(results, name):
    file, findings = results[name]
    assert "shape-error" not in [finding.rule for finding in findings], file.reason
