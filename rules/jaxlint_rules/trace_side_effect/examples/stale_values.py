import jax


# Closure variable.
def main():
    rate = 0.1
    step = jax.jit(lambda x: x * rate)  # finding
    for epoch in range(5):
        jax.grad(step)(1.0)
        rate *= 0.5


main()


# Of a method on skipped iterations.
class Agent:
    def __init__(self):
        self.rate, self.act = 1.0, jax.jit(self._act)

    def _act(self, x):
        return x * self.rate  # finding

    def decay(self):
        self.rate *= 0.9


agent = Agent()
for i in range(200):
    agent.act(1.0)
    if i % 20 == 19:
        agent.decay()
