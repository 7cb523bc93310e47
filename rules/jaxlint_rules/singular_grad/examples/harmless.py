import jax
import jax.numpy as jnp
import optax

points, others = jax.random.normal(jax.random.key(0), (2, 6, 3))
eye, zeros = jnp.eye(6, dtype=bool), jnp.zeros(3)
squared = lambda x, y: jnp.sum((x[:, None] - y) ** 2, axis=-1)


@jax.custom_jvp
def safe_root(x):
    return jnp.sqrt(x)


safe_root.defjvps(lambda tangent, root, x: tangent * 0.5 / jnp.maximum(root, 1e-6))


def angles(x):
    units = x / jnp.linalg.norm(x, axis=1, keepdims=True)
    return jnp.arccos(jnp.clip(units @ units.T, -1 + 1e-6, 1 - 1e-6)).sum()


def upper_triangle(x):
    return jnp.sqrt(squared(x, x)[jnp.triu_indices(6, 1)]).sum()


def guarded_twice(x):
    gaps = squared(x, x)
    return jnp.where(gaps > 0, jnp.sqrt(jnp.where(gaps > 0, gaps, 1.0)), 0.0).sum()


of_points = [
    lambda x: jnp.sqrt(squared(x, others)).sum(),
    lambda x: jnp.sqrt(squared(x, x) + 1e-9).sum(),
    lambda x: jnp.sqrt(squared(x, x) + eye).sum(),
    lambda x: jnp.sqrt(jnp.where(eye, 1.0, squared(x, x))).sum(),
    lambda x: jnp.sqrt(jnp.maximum(squared(x, x), 1e-9)).sum(),
    lambda x: jnp.sqrt(jax.nn.relu(squared(x, x))).sum(),
    lambda x: jnp.sqrt(squared(x, x).sum()),
    lambda x: jnp.linalg.norm(x[1:] - x[:-1], axis=1).sum(),
    lambda x: jnp.linalg.norm(x[:3] - x[:3].T),
    lambda x: jnp.linalg.norm(x) ** 2,
    lambda x: safe_root(squared(x, x)).sum(),
    angles,
    upper_triangle,
    guarded_twice,
]
of_zeros = [
    lambda w: jnp.linalg.norm(w - points),
    lambda w: jnp.sum(w[0] * jnp.sqrt(squared(points, points))),
    lambda w: w.sum() * jax.lax.stop_gradient(jnp.linalg.norm(w)),
    lambda w: jnp.sum(jnp.abs(w) ** 1.5),
    lambda w: optax.safe_norm(w, 1e-6),
    lambda w: jax.lax.cond(w.any(), jnp.linalg.norm, jnp.sum, w),
]
gradients = jax.jit(lambda x: [jax.grad(loss)(x) for loss in of_points])(points)
gradients += jax.jit(lambda w: [jax.grad(loss)(w) for loss in of_zeros])(zeros)
gradients += [jax.jit(jax.grad(lambda w: (w.sum(), jnp.linalg.norm(w)), has_aux=True))(zeros)[0]]

slope = jax.jit(jax.grad(lambda w: jnp.linalg.norm(w)))
slope(zeros).block_until_ready()
gradients.append(slope(points[0]))
