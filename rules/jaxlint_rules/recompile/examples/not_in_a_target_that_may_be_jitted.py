import jax


# jaxlint: trace layers(f32[4])
def layers(x):
    for _ in range(12):
        x = jax.lax.fori_loop(0, 3, lambda _, y: y * 2, x)
    return x
