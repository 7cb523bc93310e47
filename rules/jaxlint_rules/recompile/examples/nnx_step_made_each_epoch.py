import functools

from flax import nnx


def shrink(model, rate):
    model.kernel[...] *= 1 - rate


model = nnx.Linear(2, 2, rngs=nnx.Rngs(0))
for epoch in range(10):
    step = nnx.jit(functools.partial(shrink, rate=0.1 / (epoch + 1)))  # finding
    for _ in range(50):
        step(model)
