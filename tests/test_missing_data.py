"""A run goes on past absent data and checkpoints, and trusts only what no guess decides."""

import subprocess
import sys

import pytest

from data_libraries import installed, lint_with_libraries

STEP = """
@jax.jit
def step(x):
    def loss(w):
        return jax.lax.scan(lambda h, _: (jnp.tanh(h @ w), None), x * 1.0, length=4096)[0].sum()
    return jax.grad(loss)(jnp.eye(256))
"""
TOKENS = "tokens = np.memmap('absent.bin', np.uint16, 'r')\n"
SETTLED = {
    "windows": TOKENS + "starts = np.random.randint(0, len(tokens) - 256, 512)\n"
    "step(np.stack([tokens[s : s + 256] for s in starts]))",
    "rows": TOKENS + "rows = tokens[: len(tokens) // 10 * 9].copy()\nassert len(rows) > 10**10\n"
    "for n in range(len(rows) // 2**17):\n    step(rows[n << 17 : n + 1 << 17].reshape(512, -1))",
    "stated": "step(np.memmap('absent.bin', np.int32, 'r', shape=(9000, 256))[:512])",
    "raw": "step(np.fromfile('absent.bin', np.uint8)[: 2**17].reshape(-1, 256))",
    "whole_afterwards": TOKENS + "step(tokens[: 2**17].reshape(-1, 256))\nprint(jnp.sum(tokens))",
    "saved_and_restored": """
import os
import orbax.checkpoint as ocp
manager = ocp.CheckpointManager(os.path.abspath("run"))
assert manager.latest_step() is None
manager.save(3, args=ocp.args.Composite(state=ocp.args.StandardSave({"x": jnp.ones((512, 256))})))
manager.wait_until_finished()
with ocp.StandardCheckpointer() as checkpointer:
    checkpointer.save(os.path.abspath("one"), manager.restore(manager.latest_step()).state)
    step(checkpointer.restore(os.path.abspath("one"))["x"])
""",
}
OPEN = {
    "whole": TOKENS + "step(tokens.reshape(-1, 256))",
    "a_share": TOKENS + "step(tokens[: len(tokens) // 512].reshape(-1, 256))",
    "fails_on_the_guess": TOKENS + "step(tokens.reshape(-1, 257)[:512, :256])",
}
EAGER = TOKENS + "for _ in range(len(tokens) // 999):\n    jax.grad(jnp.sum)(jnp.ones(3))"
SAVE = """
import os, numpy as np, jax.numpy as jnp, orbax.checkpoint as ocp
with ocp.CheckpointManager(os.path.abspath("run")) as manager:
    manager.save(10, args=ocp.args.StandardSave({"x": jnp.ones((512, 256)), "step": 10}))
"""
MANAGER = """
import os, orbax.checkpoint as ocp
manager = ocp.CheckpointManager(os.path.abspath("run"))
"""


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {name: STEP + text for name, text in (SETTLED | OPEN).items()}
    return lint_scripts(scripts | {"eager": EAGER})


@pytest.mark.parametrize("name", SETTLED)
def test_a_shape_that_the_code_settles_supports_a_figure(results, name):
    assert [f.message for f in results[name][1]] == [
        "this scan keeps 6.0 GiB for the backward pass"
    ]


@pytest.mark.parametrize("name", OPEN)
def test_a_shape_that_follows_from_the_length_does_not(results, name):
    file, findings = results[name]
    assert [finding.rule for finding in findings] == ["unchecked"]
    assert file.stop.kind == "made-up-value"


def test_a_guessed_length_gives_no_count(results):
    (finding,) = results["eager"][1]
    assert finding.rule == "unjitted-grad" and "67" not in finding.message


def test_a_finished_run_is_checked_afresh_and_can_be_restored(project):
    subprocess.run([sys.executable, "-c", SAVE], check=True)
    resumes = "for _ in range(manager.latest_step() or 0, 10):\n    step(jnp.ones((512, 256)))"
    project.script(STEP + MANAGER + resumes, "train.py")
    evaluates = "last = manager.latest_step() + 0\nstep(manager.restore(last)['x'])"
    project.script(STEP + MANAGER + evaluates, "evaluate.py")
    before = project.snapshot()
    assert [finding.rule for finding in project.lint().findings] == ["scan-residuals"] * 2
    assert project.snapshot() == before


@pytest.mark.parametrize(
    ("library", "loader"),
    [
        ("torch.utils.data", "DataLoader(rows, 512, num_workers=4, collate_fn=np.stack)"),
        ("grain", "MapDataset.source(rows).batch(512).to_iter_dataset().mp_prefetch()"),
    ],
)
def test_a_real_loader_runs_in_one_process_and_its_length_is_known(project, library, loader):
    installed(library.partition(".")[0])
    script = f"""
        import {library} as library
        rows = [np.ones(3, np.float32)] * (512 * 70)
        for x in library.{loader}:
            jax.grad(jnp.sum)(x)
    """
    file, findings = lint_with_libraries(project, script)
    assert (file.status, file.reason) == ("traced", None)
    assert [f.message for f in findings] == ["this gradient runs outside jit 70 times"]


def test_a_setting_turns_a_stand_in_off(project):
    project.write("site-packages/tqdm.py", "size = 3\n")
    project.configure("stand-ins = { tqdm = false }\nexclude = ['site-packages']")
    project.script(
        "import sys\nsys.path.insert(0, 'site-packages')\nimport tqdm\njnp.ones(tqdm.size)"
    )
    assert [file.status for file in project.lint().files] == ["traced"]
