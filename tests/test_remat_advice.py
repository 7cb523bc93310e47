"""Advice is tried before it is given. Scripts start with three lines of imports."""

import re

import jax
import jax.numpy as jnp
import pytest

import jaxlint
from conftest import UNKNOWN_TO_XLA

MiB, GiB = 1 << 20, 1 << 30

SCAN = """
    def step(carry, x):
        return {body}, None
    def loss(w, xs):
        global weights
        weights = w
        return jax.lax.scan(step, w, {xs})[0].sum()
    jax.jit(jax.grad(loss))(jnp.ones((512, 512)), jnp.ones(({length}, 512, 512)))
"""
BLOCKS = """
    def loss(layers, x):
        for up, down in layers:
            x = x + jax.nn.gelu(x @ up) @ down
        return x.mean()
    layers = [(jnp.ones((16, 512)), jnp.ones((512, 16))) for _ in range(4)]
    jax.jit(jax.grad(jax.checkpoint(loss)))(layers, jnp.ones((1 << 16, 16)))
"""
NAMES = """
    from jax.ad_checkpoint import checkpoint_name
    @jax.custom_vjp
    def wave(x, w):
        return jnp.sin(x @ w)
    def forward(x, w):
        angle = x @ w
        return jnp.sin(angle), (x, w, jnp.cos(angle))
    wave.defvjp(forward, lambda s, g: ((g * s[2]) @ s[1].T, s[0].T @ (g * s[2])))
    def train(layer, name):
        policy = jax.checkpoint_policies.save_only_these_names(name)
        loss = lambda w, x: (jax.checkpoint(layer, policy=policy)(x, w) ** 2).sum()
        jax.jit(jax.grad(loss))(jnp.ones((512, 512)), jnp.ones((512, 512)))
    train(lambda x, w: jnp.tanh(checkpoint_name({value}, "wave")), "{name}")
"""
SCRIPTS = {
    "body": SCAN.format(body="carry + jnp.sin(weights * x)", xs="xs", length=1024),
    "carry": SCAN.format(body="jnp.sin(carry)", xs="xs", length=1024),
    "prime": SCAN.format(body="jnp.sin(carry)", xs="xs", length=1031),
    "inputs": SCAN.format(body="carry + jnp.sin(x)", xs="xs + w", length=1024),
    "matmul": SCAN.format(body="jnp.tanh(carry @ x)", xs="xs", length=1024),
    "whole": BLOCKS,
    "misnamed": NAMES.format(value="x @ w", name="wav"),
    "custom_vjp": NAMES.format(value="wave(x, w)", name="wave"),
}
STATEFUL_BLOCKS = """
    from flax import nnx
    class Block(nnx.Module):
        def __init__(self, rngs):
            self.up, self.down = nnx.Linear(16, 512, rngs=rngs), nnx.Linear(512, 16, rngs=rngs)
            self.norm = nnx.BatchNorm(16, rngs=rngs)
        def __call__(self, x):
            return x + self.down(nnx.gelu(self.up(self.norm(x))))
    model = nnx.Sequential(*[Block(nnx.Rngs(0)) for _ in range(4)])
    nnx.jit(nnx.grad(lambda model, x: model(x).mean()))(model, jnp.ones((1 << 16, 16)))
"""
UNCOMPILABLE = f"""{UNKNOWN_TO_XLA}
    jax.jit(lambda x: unknown.bind(x @ x.T).sum())(jnp.ones((16384, 8)))
"""


@pytest.fixture(scope="module")
def found(lint_scripts):
    results = lint_scripts(SCRIPTS, 'select = ["scan-residuals", "ineffective-remat"]')
    assert {file.status for file, _ in results.values()} == {"traced"}
    return {name: finding for name, (_, (finding,)) in results.items()}


@pytest.fixture(scope="module")
def over_budget(lint_scripts):
    scripts = {
        "blocks": STATEFUL_BLOCKS,
        "arguments": "jax.jit(lambda x: x + 1)(jnp.ones(1 << 28))",
        "uncompilable": UNCOMPILABLE,
    }
    return lint_scripts(scripts, 'select = ["memory-budget"]\nmemory-budget = "700MiB"')


def test_a_body_is_checkpointed_if_the_carry_is_not_needed(found):
    facts = found["body"].facts
    assert (facts["kind"], facts["before"], facts["after"]) == ("body", GiB, MiB)
    assert found["body"].help.startswith(
        "wrap `step` in `jax.checkpoint`: that takes it from 1.0 GiB"
    )


def test_a_scan_is_nested_if_the_carry_is_the_cost_and_the_compiler_agrees(found):
    facts = found["carry"].facts
    assert (facts["kind"], facts["chunk"], facts["after"]) == ("nested", 32, 65 * MiB)

    def repeat(step):
        return lambda u: jax.lax.scan(lambda u, _: (jax.checkpoint(step)(u), None), u, length=32)[0]

    gradient = jax.jit(jax.grad(lambda u: repeat(repeat(jnp.sin))(u).sum()))
    compiled = gradient.lower(jax.ShapeDtypeStruct((512, 512), jnp.float32)).compile()
    assert compiled.memory_analysis().temp_size_in_bytes == pytest.approx(facts["after"], rel=0.1)


def test_a_length_with_no_divisor_is_nested_with_a_remainder(found):
    assert "32 checkpointed scans of 32 steps and one of 7" in found["prime"].help
    assert found["prime"].facts["after"] == 72 * MiB


def test_a_checkpoint_that_would_only_keep_the_inputs_instead_is_not_advised(found):
    assert found["inputs"].facts == {}
    assert "no checkpoint that was tried helps" in found["inputs"].help


def test_extra_flops_count_every_step(found):
    # The gradient is in the carry alone: a product forwards and one backwards, then two more.
    assert found["matmul"].facts["extra_flops"] == pytest.approx(1.0, abs=0.02)


def test_a_checkpoint_round_everything_moves_to_the_turns_of_a_loop(found):
    finding = found["whole"]
    assert finding.help.startswith(
        "wrap each iteration of the loop at whole.py:5 in `jax.checkpoint`"
    )
    assert finding.facts["after"] < finding.facts["before"] / 2


@pytest.mark.parametrize("name", ["misnamed", "custom_vjp"])
def test_a_mended_name_costs_memory_and_spares_a_product(found, name):
    facts = found[name].facts
    assert facts["after"] - facts["before"] == MiB
    assert facts["extra_flops"] == pytest.approx(-1 / 3, abs=0.02)


def test_a_program_over_budget_is_reported_at_its_heaviest_line_with_a_block_that_fits(over_budget):
    _, (finding,) = over_budget["blocks"]
    assert (finding.line, finding.evidence) == (10, "observed")
    assert finding.bytes > GiB
    assert "as estimated for an accelerator" in finding.message
    advice = re.match(r"wrap each call of `Block.__call__` .* to (\S+) MiB", finding.help)
    assert float(advice[1]) <= 700


def test_no_checkpoint_is_advised_where_arguments_are_the_cost(over_budget):
    (finding,) = [finding for finding in over_budget["arguments"][1] if finding.bytes == 2 * GiB]
    assert "donate" in finding.help


def test_an_estimate_over_budget_is_neither_a_finding_nor_a_pass(over_budget):
    file, findings = over_budget["uncompilable"]
    assert (file.status, [finding.rule for finding in findings]) == ("partial", ["unchecked"])
    assert "may be over the budget" in file.reason


def test_advice_says_so_where_nothing_can_be_run_again():
    def loss(u):
        return jax.lax.scan(lambda u, _: (jnp.sin(u), None), u, length=1024)[0].sum()

    findings = jaxlint.check(jax.grad(loss), jax.ShapeDtypeStruct((512, 512), jnp.float32))
    assert [f.help.endswith("(not tried)") for f in findings if f.rule == "scan-residuals"] == [
        True
    ]
