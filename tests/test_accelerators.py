"""Figures for a card. Scripts start with three lines of imports."""

import json
import re
import subprocess
import sys

import pytest

from conftest import Project
from jaxlint.engine.measuring import Request
from jaxlint.engine.memory_run import MemoryRun
from jaxlint.engine.options import Options
from jaxlint.errors import JaxlintError
from jaxlint.shared.accelerators import CARDS, has_cuda_plugin, target_config
from jaxlint.worker.compiler.meshes import Mesh

MiB, GiB = 1 << 20, 1 << 30
H100 = CARDS["h100"]
needs_plugin = pytest.mark.skipif(not has_cuda_plugin(), reason="the `gpu` extra is not installed")

MESH = """
    from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
    mesh = Mesh(np.array(jax.devices()).reshape(2, 4), ("data", "model"))
    def put(shape, *spec, dtype="float32"):
        return jax.device_put(np.empty(shape, dtype), NamedSharding(mesh, P(*spec)))"""
GRADIENT = """
    @jax.jit
    def gradient(w, x):
        def loss(w):
            wide = x @ w
            return (jnp.tanh(wide) @ w.T).astype("float32").std()
        return jax.grad(loss)(w)
"""
# With 8 devices, what it needs is known only from a compiler.
DIRECT = f"""
import json, jax, jax.numpy as jnp, numpy as np
from jax.experimental import topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
cards = topologies.get_topology_desc(
    platform="cuda", target_config={target_config(H100)!r}, topology="1x1x8"
)
mesh = Mesh(np.array(cards.devices).reshape(2, 4), ("data", "model"))
def put(shape, *spec):
    return jax.ShapeDtypeStruct(shape, "bfloat16", sharding=NamedSharding(mesh, P(*spec)))
if True:{GRADIENT}
compiled = gradient.lower(put((1024, 8192), None, "model"), put((65536, 1024), "data")).compile()
sizes = compiled.memory_analysis()
total = sizes.argument_size_in_bytes + sizes.output_size_in_bytes + sizes.temp_size_in_bytes
print(json.dumps([total, compiled.as_text()]))
"""
SCRIPTS = {
    "gradient": f"""{MESH}{GRADIENT}
    w = put((1024, 8192), None, "model", dtype=jnp.bfloat16)
    gradient(w, put((65536, 1024), "data", dtype=jnp.bfloat16))
    """,
    "sees_the_card": f"""
        device = jax.devices()[0]
        assert jax.default_backend() == device.platform == device.client.platform == "gpu"
        assert (device.device_kind, device.compute_capability) == ({H100.kind!r}, "9.0")
        jnp.zeros(device.memory_stats()["bytes_limit"] // 2, "uint8")
    """,
    # Ten residuals of 8 GiB.
    "nearly_full": """
        def loss(layers, x):
            for w in layers:
                x = jnp.tanh(x @ w) @ w.T
            return x.sum()
        jax.jit(jax.grad(loss))([jnp.ones((64, 1 << 14))] * 10, jnp.ones((1 << 17, 64)))
    """,
    "smaller_fraction": """
        import os
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".5"
        jnp.zeros(50 << 30, "uint8")
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = ".9"  # Too late.
    """,
    "attention": f"""{MESH}
    attend = lambda q: jax.nn.dot_product_attention(q, q, q, implementation="cudnn").sum()
    jax.jit(jax.grad(attend))(put((16, 8192, 16, 64), "data", None, "model", dtype=jnp.bfloat16))
    """,
    "kernels": """
        from jax.experimental import pallas as pl
        def double(x, out):
            out[...] = 2 * x[...]
        @jax.jit
        def run(x):
            jax.debug.print("{}", x[0], ordered=True)
            y = pl.pallas_call(double, out_shape=jax.ShapeDtypeStruct(x.shape, x.dtype))(x)
            return jax.ffi.ffi_call("of_an_extension", jax.ShapeDtypeStruct((), x.dtype))(y)
        run(jnp.ones(1 << 28))
    """,
    "collectives": f"""{MESH}
    @jax.jit
    def fsdp(x, layers):
        def layer(x, w):
            w = jax.lax.with_sharding_constraint(w, NamedSharding(mesh, P()))
            return jnp.sin(x @ w), None
        return jax.lax.scan(layer, x, layers)[0]
    fsdp(put((2048, 512), ("model", "data")), put((6, 512, 512), None, ("data", "model")))
    @jax.jit
    def tensor_parallel(x, up, down):
        wide = jnp.tanh(x @ up)
        return wide @ down
    square = (1024, 1024)
    tensor_parallel(put(square, "data"), put(square, None, "model"), put(square, "model"))
    @jax.jit
    @jax.shard_map(mesh=mesh, in_specs=P("data", "model"), out_specs=P(None, "model"))
    def by_hand(x):
        x = jax.lax.ppermute(x, "model", [(i, (i + 1) % 4) for i in range(4)])
        return jax.lax.psum(x, "data")
    by_hand(put(square, "data", "model"))
    """,
}
ESTIMATED = {
    "gradient": SCRIPTS["gradient"],
    "offloaded": """
        from jax.ad_checkpoint import checkpoint_name
        policy = jax.checkpoint_policies.save_and_offload_only_these_names(
            names_which_can_be_saved=[],
            names_which_can_be_offloaded=["wide"],
            offload_src="device",
            offload_dst="pinned_host",
        )
        def layer(x, w):
            return jnp.sin(checkpoint_name(x @ w, "wide")) @ w.T, None
        loss = lambda ws, x: jax.lax.scan(jax.checkpoint(layer, policy=policy), x, ws)[0].sum()
        jax.jit(jax.grad(loss))(jnp.ones((32, 16, 8192)), jnp.ones((8192, 16)))
    """,
    "half_precision": """
        w = jnp.zeros((32768, 65536), jnp.bfloat16)
        jax.jit(lambda x, w: jnp.matmul(x, w, preferred_element_type="float32"))(w[:8, :32768], w)
    """,
}


def measured(folder, workers, scripts, **options):
    project = Project(folder.resolve())
    project.configure("time-limit = 600")
    paths = [str(project.script(text, f"{name}.py")) for name, text in sorted(scripts.items())]
    chosen = Options(python=sys.executable, devices=8, **options)
    reports = MemoryRun(paths, chosen, Request(), workers).reports()
    assert [(report.status, report.doubts) for report in reports] == [("traced", [])] * len(paths)
    return dict(zip(sorted(scripts), reports, strict=True))


@pytest.fixture(scope="module")
def on_h100(tmp_path_factory, workers):
    return measured(tmp_path_factory.mktemp("h100"), workers, SCRIPTS, accelerator="h100")


@pytest.fixture(scope="module")
def estimated(tmp_path_factory, workers):
    return measured(tmp_path_factory.mktemp("estimated"), workers, ESTIMATED)


def program(report, name=None):
    return next(s for s in report.sections if s.kind == "program" and name in (None, s.name))


@needs_plugin
def test_the_figures_are_those_of_a_direct_compilation(on_h100, estimated, monkeypatch):
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    total, text = json.loads(subprocess.check_output([sys.executable, "-c", DIRECT]))
    section = program(on_h100["gradient"])
    assert (section.compiler.card, section.compiler.is_exact) == ("H100", True)
    assert section.total == pytest.approx(total, rel=0.001)
    assert section.attribution.bytes >= 0.9 * total
    assert program(estimated["gradient"]).total == pytest.approx(total, rel=0.35)
    in_text = re.findall(r" (all-\w+|reduce-scatter|collective-permute)(?:-start)?\(", text)
    listed = [moved.kind for moved in section.collectives for _ in range(moved.count)]
    assert sorted(listed) == sorted(in_text) != []


def test_a_buffer_has_its_line_and_its_share_of_the_global_shape(on_h100):
    buffers = [b for b in program(on_h100["gradient"]).attribution.buffers if b.location]
    wide = {(b.dtype, b.shape, b.global_shape, b.spec) for b in buffers if b.location.line == 11}
    assert ("bf16", (32768, 2048), (65536, 8192), (("data",), ("model",))) in wide


def test_without_the_plugin_the_report_says_how_to_get_it(on_h100):
    report = on_h100["gradient"]
    assert program(report).compiler.is_exact == has_cuda_plugin()
    assert any("`gpu` extra" in note for note in report.notes) != has_cuda_plugin()


def test_an_estimate_does_not_widen_bf16(estimated):
    section = program(estimated["half_precision"])
    assert 4 * GiB < section.total < 4.01 * GiB
    assert (section.attribution.buffers[0].dtype, section.compiler.card) == ("bf16", None)
    assert estimated["half_precision"].budget is None


def test_an_estimate_leaves_out_offloaded_residuals(estimated):
    # They are 8 GiB, and one step's are 256 MiB.
    assert 256 * MiB < estimated["offloaded"].total < GiB


def test_the_script_sees_the_card_and_its_share_is_the_budget(on_h100):
    report = on_h100["sees_the_card"]
    assert report.budget == int(0.75 * H100.memory)
    assert report.total == pytest.approx(report.budget / 2, abs=16)


@needs_plugin
def test_the_report_says_when_a_program_fits_only_because_xla_recomputes(on_h100):
    report = on_h100["nearly_full"]
    assert report.fits
    assert any("fits only because XLA recomputes" in note for note in report.notes)
    assert not any("recomputes" in note for note in on_h100["gradient"].notes)


def test_the_scripts_fraction_counts_until_jax_has_started(on_h100):
    report = on_h100["smaller_fraction"]
    assert (report.budget, report.fits) == (H100.memory // 2, False)
    assert "it would fit with XLA_PYTHON_CLIENT_MEM_FRACTION=0.64 or more" in report.notes


def test_cudnn_attention_is_split_like_its_operands_and_has_no_scores(on_h100):
    # 32 MiB of queries on each device. The scores would be 4 GiB.
    assert 5 * 32 * MiB <= program(on_h100["attention"]).total <= 16 * 32 * MiB


def test_a_kernel_counts_as_its_operands_and_results(on_h100):
    section = program(on_h100["kernels"])
    assert (section.basis, section.total) == ("compiled", pytest.approx(2 * GiB, abs=MiB))
    made = {(b.name, b.location.line) for b in section.attribution.buffers if b.bytes == GiB}
    assert made == {("x", 12), ("pallas_call", 10)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fsdp", {("all-gather", ("data", "model"), 6 * MiB, 11, True)}),
        ("tensor_parallel", {("all-reduce", ("model",), 2 * MiB, 18, False)}),
        (
            "by_hand",
            {
                ("collective-permute", ("model",), MiB // 2, 24, True),
                ("all-reduce", ("data",), MiB // 2, 25, True),
            },
        ),
    ],
)
def test_collectives(on_h100, name, expected):
    listed = program(on_h100["collectives"], name).collectives
    assert {(c.kind, c.axes, c.bytes, c.location.line, c.is_asked_for) for c in listed} == expected


@pytest.mark.parametrize(
    ("groups", "axes"),
    [
        ("{{0,1,2,3},{4,5,6,7}}", ("model",)),
        ("{}", ("data", "model")),
        ("[4,2]<=[2,4]T(1,0)", ("data",)),
        ("mesh['a'=2,'b'=4] {'b'}", ("model",)),
        ("mesh['a'=8] {'a':(1)2}", ("data",)),
        ("mesh['a'=4,'b'=2], device_ids=([2,4]T(1,0)) {'b'}", ("data",)),
    ],
)
def test_each_way_that_xla_writes_groups(groups, axes):
    mesh = Mesh('sdy.mesh @mesh = <["data"=2, "model"=4]>', 8)
    assert mesh.axes_of_collective(f", replica_groups={groups}, to_apply=%add") == axes


def test_linting_takes_its_budget_from_the_card(lint_scripts):
    scripts = {"over": 'jnp.zeros(35 << 30, "uint8")', "within": 'jnp.zeros(25 << 30, "uint8")'}
    found = lint_scripts(scripts, 'accelerator = "A100-40GB"\nselect = ["memory-budget"]')
    (finding,), none = found["over"][1], found["within"][1]
    assert "over the budget of 29.5 GiB" in finding.message and none == []


def test_code_for_a_gpu_does_not_stop_a_plain_lint(lint_scripts):
    script = """
        print(jax.devices()[0].memory_stats()["bytes_limit"] / 2**30)
        q = jnp.ones((2, 64, 4, 64), "bfloat16")
        jax.nn.dot_product_attention(q, q, q, implementation="cudnn")
        assert jax.default_backend() == "cpu"
    """
    file, findings = lint_scripts({"script": script})["script"]
    assert (file.status, findings) == ("traced", [])


def test_an_unknown_card_lists_the_known_ones(project):
    project.script("jnp.ones(3)")
    project.configure('accelerator = "tpu-v5e"')
    with pytest.raises(JaxlintError, match=r"choose from a100-40gb, .*h200.*TPUs are not"):
        project.lint()
