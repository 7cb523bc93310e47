from types import SimpleNamespace

import jax

from jaxlint.worker import patches, run_state, scope


def test_wrappers_stack_and_are_undone_in_turn():
    owner = SimpleNamespace(name=lambda: "a")
    with patches.undone_afterwards():
        patches.wrap(owner, "name", lambda inner: lambda: inner() + "b")
        with patches.undone_afterwards():
            patches.wrap(owner, "name", lambda inner: lambda: inner() + "c")
            assert owner.name() == "abc"
        assert owner.name() == "ab"
    assert owner.name() == "a"


def test_a_scope_inside_another_patches_once_and_gives_the_state_back():
    checkpoint = jax.checkpoint
    with scope.running(scope.NO_JOB) as outer:
        scope.patch_jax(computes=True)
        watched = jax.checkpoint
        with scope.running(scope.NO_JOB) as inner:
            scope.patch_jax(computes=True)
            assert run_state.current is inner and jax.checkpoint is watched is not checkpoint
        assert run_state.current is outer and jax.checkpoint is watched
    assert run_state.current is not outer and jax.checkpoint is checkpoint
