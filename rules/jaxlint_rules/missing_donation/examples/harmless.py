import jax
import jax.numpy as jnp

SHAPE = (4096, 4096)


def smooth(field):
    return (field + jnp.roll(field, 1, 0)) / 2


def donated(field):
    step = jax.jit(smooth, donate_argnums=0)
    for _ in range(100):
        field = step(field)


def compared_with_the_start(start):
    step, field = jax.jit(smooth), start
    for _ in range(100):
        field = step(field)
    return field - start


def history_kept(field):
    step, frames = jax.jit(smooth), []
    for _ in range(100):
        field = step(field)
        frames.append(field)


def best_kept(field):
    step, best = jax.jit(smooth), None
    for turn in range(100):
        field = step(field)
        if turn == 50:
            best = field
    return best


def convergence_checked(field):
    step = jax.jit(smooth)
    for turn in range(100):
        new = step(field)
        if turn == 50:
            print(jnp.abs(new - field).max())
        field = new


def trajectory(field):
    step, fields = jax.jit(smooth), [field]
    for _ in range(100):
        fields.append(step(fields[-1]))


def small(field):
    step = jax.jit(smooth)
    for _ in range(100):
        field = step(field)


for case in (
    donated,
    compared_with_the_start,
    history_kept,
    best_kept,
    convergence_checked,
    trajectory,
):
    case(jnp.ones(SHAPE))
small(jnp.ones((256, 256)))
