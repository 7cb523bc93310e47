import jax
import jax.numpy as jnp
import numpy as np
from jax import P

jax.config.update("jax_num_cpu_devices", 4)
kernel = np.ones((4096, 2048), np.float32)
mesh = jax.make_mesh((4,), ("data",), axis_types=(jax.sharding.AxisType.Auto,))

jax.pmap(lambda x: x @ kernel)(jnp.ones((4, 2, 4096)))  # finding: 32MiB


@jax.jit
@jax.shard_map(mesh=mesh, in_specs=P("data"), out_specs=P("data"))
def project(x):
    return jnp.tanh(x @ kernel)  # finding: 32MiB


project(jnp.ones((8, 4096)))
