import jax
from jax.experimental import pallas as pl


def kernel(x_ref, table):
    x_ref.at[0].set(1.0)
    table.at[0].add(1.0)  # finding
    return jax.nn.relu(table) * pl.program_id(0)
