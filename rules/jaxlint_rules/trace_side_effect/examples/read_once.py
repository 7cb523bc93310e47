import time
from time import monotonic as seconds

import jax
from numpy.random import normal as draw

# Iterator in a loop body.
items = iter(range(10))
jax.lax.fori_loop(0, 10, lambda i, total: total + next(items), 0)  # finding


# Imported under other names.
@jax.jit
def noisy(x):
    x = x + draw()  # finding
    return x + seconds()  # finding


noisy(1.0), noisy(2.0)


# Of a clock unless only logged.
@jax.jit
def logs(x):
    start = time.time()  # exempt: "only logged"
    seconds = time.time() - start
    print(f"built in {seconds:.1f} s")
    return x


@jax.jit
def prints_on_each_call(x):
    jax.debug.print("{}", time.time())  # finding


for x in (1.0, 2.0):
    logs(x), prints_on_each_call(x)
