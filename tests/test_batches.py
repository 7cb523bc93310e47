"""A large project's source is checked in batches, with the result of checking it at once."""

import pytest

from jaxlint.engine import batches
from jaxlint.report import json_format

FILES = {
    "a_step.py": "from z_layers import pad\nstep = jax.jit(pad)\n",
    "b_policy.py": "jax.checkpoint_policies.save_only_these_names('hidden', 'typo')\n",
    "c_update.py": "def clear(x):\n    x.at[0].set(0)\n    return x\n",
    "d_loops.py": """
        def used(w):
            for _ in range(99):
                print(jax.grad(jnp.sum)(w))
        def unused(w):
            for _ in range(99):
                print(jax.grad(jnp.sum)(w))
    """,
    "e_broken.py": "def (",
    "z_layers.py": """
        from jax.ad_checkpoint import checkpoint_name
        from d_loops import used
        compiled = jax.jit(used)
        def pad(x):
            return checkpoint_name(x + np.zeros(x.shape), "hidden")
    """,
}


@pytest.mark.parametrize("may_fork", [False, True])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_batches_see_across_files(project, monkeypatch, may_fork):
    for name, text in FILES.items():
        project.script(text, name)
    at_once = project.lint(execute=False)
    assert [(finding.path, finding.rule) for finding in at_once.findings] == [
        ("b_policy.py", "ineffective-remat"),
        ("c_update.py", "discarded-update"),
        ("d_loops.py", "unjitted-grad"),
        ("e_broken.py", "syntax-error"),
        ("z_layers.py", "input-sized-constant"),
    ]
    monkeypatch.setattr(batches, "BYTES_IN_A_BATCH", 1)
    in_batches = project.lint(execute=False, may_fork=may_fork)
    assert json_format.render(in_batches) == json_format.render(at_once)
    assert in_batches.dependencies[0] >= at_once.dependencies[0]

    project.lint(execute=False, write_baseline=True)
    again = project.lint(execute=False, may_fork=may_fork)
    assert (again.findings, again.baselined) == ([], 5)
