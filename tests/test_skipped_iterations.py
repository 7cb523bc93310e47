"""Code that only some iterations of a loop run is checked, and code that none runs is not."""

import random
import textwrap

import pytest

START = """
import collections, itertools, math, os, random, sys, time
def mse():
    return jnp.mean((jnp.ones((64, 1)) - jnp.ones(64)) ** 2)
step = jax.jit(lambda w: w * 0.9)
w = jnp.ones((2048, 1024))
"""
TRAIN = "for i in range(1, 10_001):\n    w = step(w)\n"
TRAINER = """
class Trainer:
    steps = 0
    def train(self):
        step(w)
        self.steps += 1
        if self.steps % {} == 0:
            mse()
trainer = Trainer()
for _ in range(3000):
    trainer.train()
"""
EPOCHS = """
n = 0
for epoch in range(10):
    for batch in {}:
        w = step(w)
        n += 1
        if n % {} == 0:
            mse()
"""
BATCHES = "def batches(count):\n    for _ in range(count):\n        yield 0\n"
ENUMERATED = """
for i, batch in enumerate(batches({}), 1):
    w = step(w)
    if i % 100 == 0:
        mse()
"""
CALLBACKS = """
class Every:
    def __init__(self, period, action):
        self.period, self.action = period, action
    def __call__(self, i):
        if i % self.period == 0:
            self.action()
callbacks = [Every(10, lambda: w.sum()), Every({}, mse)]
for i in range(1, 5000):
    w = step(w)
    for callback in callbacks:
        callback(i)
"""


def gated(test):
    return f"{TRAIN}    if {test}:\n        mse()\n"


REACHED = {
    "every_n": gated("(i + 1) % 500 == 0"),
    "no_remainder": gated("not i % 777"),
    "once": gated("i == 7001"),
    "listed": gated("i in (4000, 8000)"),
    "window": gated("3000 <= i < 3010"),
    "two_periods": gated("i % 10 == 0 and i % 7 == 3"),
    "after_warm_up_then_periodic": gated("i > 2000 and i % 4 == 3 and i < 9000"),
    "far_off": "for i in range(10**9):\n    w = step(w)\n    if i == 10**8:\n        mse()",
    "guard_clause": f"{TRAIN}    if i < 1000:\n        continue\n    mse()",
    "short_circuit": f"{TRAIN}    i % 300 == 0 and mse()",
    "expression": f"{TRAIN}    error = mse() if i % 300 == 0 else None",
    "flag": f"{TRAIN}    due = i % 300 == 0\n    if due:\n        mse()",
    "remainder_in_a_name": f"{TRAIN}    phase = i % 300\n    if phase == 0:\n        mse()",
    "quotient_in_a_name": f"{TRAIN}    epoch = i // 300\n    if epoch == 3:\n        mse()",
    "predicate": "def due(n):\n    return n % 300 == 0\n" + gated("due(i)"),
    "match": f"{TRAIN}    match i:\n        case 700:\n            mse()",
    "inner_range": f"{TRAIN}    for _ in range(i // 9000 % 2 * (i < 9500)):\n        mse()",
    "method": TRAINER.format(700),
    "callbacks": CALLBACKS.format(900),
    "across_epochs": EPOCHS.format("range(37)", 100),
    "across_epochs_of_a_generator": BATCHES + EPOCHS.format("batches(37)", 100),
    "generator": BATCHES + ENUMERATED.format(1000),
    "in_a_generator": (
        "def train():\n    for i in range(1, 1000):\n        yield step(w)\n"
        "        if i % 400 == 0:\n            mse()\nfor result in train():\n    pass"
    ),
    "counter_read_after_each_epoch": (
        "n = 0\nfor epoch in range(20):\n    for _ in range(500):\n        w = step(w)\n"
        "        n += 1\n    if n == 6000:\n        mse()"
    ),
    "count": "for i in itertools.count():\n    step(w)\n    if i > 5000:\n        mse(); break",
    "while_in_a_function": (
        "def main(w):\n    i = 0\n    while i < 5000:\n        w = step(w)\n        i = i + 1\n"
        "        if i > 1000:\n            mse()\nmain(w)"
    ),
    "simulated_time": (
        "t, dt = 0.0, 0.01\nwhile t < 100:\n    w = step(w)\n    t += dt\n"
        "    if t > 50:\n        mse()"
    ),
    "counter_that_wraps": f"n = 0\n{TRAIN}    n = (n + 1) % 250\n    if n == 0:\n        mse()",
    "decay": f"rate = 1.0\n{TRAIN}    rate *= 0.999\n    if rate < 0.01:\n        mse()",
    "replay_buffer": (
        f"buffer = collections.deque(maxlen=5000)\n{TRAIN}    buffer.append(i)\n"
        "    if len(buffer) >= 2000:\n        random.sample(buffer, 256)\n        mse()"
    ),
    "state_that_a_jump_misses": (
        f"seen = {{}}\n{TRAIN}    seen[i] = 0\n    if i == 300:\n        seen[150]; mse()"
    ),
    "step_on_the_device": (
        f"n = jnp.int32(0)\n{TRAIN}    n = n + 1\n    if n % 100 == 0:\n        mse()"
    ),
    "loss_improves": "best = 0.0\n" + gated("w.sum() < best"),
    "loss_as_a_float": f"{TRAIN}    loss = float(w.sum())\n    if loss < 0.1:\n        mse()",
    "loss_in_a_history": (
        f"losses = []\n{TRAIN}    losses.append(float(w.sum()))\n"
        "    if np.mean(losses[-10:]) < 0.1:\n        mse()"
    ),
    "improves_after_warm_up": gated("w.sum() < 1 and i > 4000"),
    "converged": f"{TRAIN}    if w.sum() < 0.1:\n        mse()\n        break",
    "third_of_three": (
        f"{TRAIN}    if w.sum() < 1:\n        pass\n    elif w.max() < 1:\n        pass\n"
        "    else:\n        mse()"
    ),
    "random": gated("random.random() < 0.0001"),
    "numpy_random": "rng = np.random.default_rng()\n" + gated("rng.uniform() > 0.9999"),
    "clock": "last = time.time()\n" + gated("time.time() - last > 600"),
    "episode_ends": (
        f"def act():\n    return 0.0, False\n{TRAIN}    reward, done = act()\n"
        "    if done:\n        mse()"
    ),
    "late_item": (
        "for phase in ['train'] * 50 + ['test'] + ['train'] * 50:\n    w = step(w)\n"
        "    if phase == 'test':\n        mse()"
    ),
    "epoch_from_a_generator": (
        "for epoch, _ in itertools.product(range(3), range(30)):\n    w = step(w)\n"
        "    if epoch >= 1:\n        mse()"
    ),
    "schedule_from_a_cycle": (
        f"phases = itertools.cycle('dddddg')\n{TRAIN}    phase = next(phases)\n"
        "    if phase == 'g':\n        mse()"
    ),
    "end_of_epoch_in_a_generator": (
        "def batches():\n    for _ in range(3):\n        for i in range(30):\n"
        "            yield i\n        mse()\nfor _ in batches():\n    w = step(w)"
    ),
    "iterator_runs_out": (
        f"items = iter(range(70))\n{TRAIN}    try:\n        next(items)\n"
        "    except StopIteration:\n        items = iter(range(70)); mse()"
    ),
    "iterator_gives_its_default": "items = iter(range(70))\n" + gated("next(items, None) is None"),
    "looked_up": "due = np.arange(10_001) == 700\n" + gated("due[i]"),
    "divmod": f"{TRAIN}    _, rest = divmod(i, 70)\n    if not rest:\n        mse()",
    "library_stops_early": (
        "from flax.training.early_stopping import EarlyStopping\nes = EarlyStopping(patience=20)\n"
        f"{TRAIN}    es = es.update(w.sum())\n    if es.should_stop:\n        mse(); break"
    ),
    "guarded_abort": (
        f"last = None\n{TRAIN}    if last is not None and np.isnan(last):\n"
        "        mse(); break\n    last = w.sum()"
    ),
    "converges_by_raising": (
        "class Done(Exception):\n    pass\ndef check():\n    if w.sum() < 1:\n        raise Done\n"
        "try:\n    for _ in range(999):\n        w = step(w); check()\nexcept Done:\n    mse()"
    ),
    "assertion_that_is_caught": "try:\n    assert w.sum() < 1\nexcept AssertionError:\n    mse()",
    "long_history": (
        f"losses = []\n{TRAIN}    losses.append(0)\nif len(losses) > 5000:\n    mse()"
    ),
    "error_that_a_cut_causes": (
        "seen = {}\nfor i in range(200):\n    w = step(w); seen[i] = 0\n"
        "try:\n    seen[100]; mse()\nexcept KeyError:\n    pass"
    ),
    # These are in no loop.
    "made_up_body": "if w.sum() > 3:\n    mse()",
    "made_up_else": "if w.sum() > 3:\n    w = step(w)\nelse:\n    mse()",
    "made_up_exit": "if w.sum() > 3:\n    mse()\n    sys.exit()",
    "after_a_made_up_exit": "def leave():\n    sys.exit()\nif w.sum() > 3:\n    leave()\nmse()",
    "random_once": "if random.random() < 1e-9:\n    mse()",
    "missing_package": "import absent\nif absent.flag:\n    step(w)\nelse:\n    mse()",
}
HISTORY = "h = {}\nfor i in range({}):\n    w = step(w)\n    {}\njnp.array({}) + jnp.ones({})"
DORMANT = {
    "history_in_a_dictionary": HISTORY.format("{}", 100, "h[i] = 1", "[*h.values()]", 100),
    "history_by_name": HISTORY.format("{}", 500, "h.setdefault(0, []).append(1)", "h[0]", 500),
    "history_by_addition": HISTORY.format("[]", 500, "h += [1]", "h", 500),
    "history_of_every_tenth": HISTORY.format("[]", 5000, "if i % 10 == 9: h.append(1)", "h", 500),
    "history_too_long_to_pad": HISTORY.format("[]", 1500, "h.append(1)", "h", 1500),
    "history_in_an_array": (
        "h = np.zeros(100)\nfor i in range(100):\n    w = step(w); h[i] = 1\n"
        "print(jnp.asarray(h[h > 0])[50])"
    ),
    "losses_that_do_not_tie": "min((float(step(w).sum()), {'rate': rate}) for rate in (1, 2))",
    "raises_unless_converged": f"{TRAIN}    if w.sum() < 1: break\nelse:\n    raise ValueError",
    "switched_off": "EVALUATE = False\n" + gated("EVALUATE and i % 100 == 0"),
    "period_of_zero": "every = 0\n" + gated("every > 0 and i % every == 0"),
    "beyond_the_end": gated("i > 20_000"),
    "period_beyond_the_end": gated("i % 20_000 == 0"),
    "periods_that_never_meet": gated("i % 10 == 0 and i % 4 == 1"),
    "after_the_break": f"{TRAIN}    if i == 500:\n        break\n    if i > 600:\n        mse()",
    "method": TRAINER.format(7000),
    "callbacks": CALLBACKS.format(9000),
    "across_epochs": EPOCHS.format("range(37)", 400),
    "short_generator": BATCHES + ENUMERATED.format(50),
    "probability_of_zero": gated("random.random() < 0.0"),
    "rank": gated("w.ndim == 3"),
    "missing_file": gated("os.path.exists('STOP')"),
    "error_on_divergence": f"{TRAIN}    if jnp.isnan(w.sum()):\n        raise ValueError('nan')",
    "exit_on_divergence": f"{TRAIN}    if math.isnan(w.sum()):\n        sys.exit(1)",
    "gives_up": (
        "n = 0\nwhile w.sum() > 1e-6:\n    w = step(w)\n    n += 1\n"
        "    if n > 10_000:\n        raise RuntimeError"
    ),
    "one_value_tested_twice": "ok = w.sum() > 0\nif ok:\n    a = 1\nif ok:\n    print(a)",
    "busy_wait": "step(w)\nstart = time.time()\nwhile time.time() - start < 500:\n    pass",
}


def random_program(seed):
    rng = random.Random(seed)

    def test():
        counter = rng.choice(["i", "n", "n", "state['n']"])
        bound = rng.choice([7, 60, 333, 1500, 9000])
        forms = ["{} % {} == 0", "{} > {}", "({} + 1) % {} == 0", "{} == {}", "{} < {}"]
        return rng.choice(forms).format(counter, bound)

    length = rng.choice([40, 450, 2000])
    loop = rng.choice(
        [
            f"for i in range(1, {length}):\n",
            f"for i, _ in enumerate([0] * {length}, 1):\n",
            f"i = 0\nwhile i < {length}:\n    i += 1\n",
        ]
    )
    gate = rng.choice(["if {}:", "if {} and {}:", "if {}:\n      if {}:"]).format(test(), test())
    text = f"{loop}    step(w)\n    n += 1\n    state['n'] += 2\n    {gate}\n        mse()\n"
    if rng.random() < 0.4:
        text = f"for epoch in range(6):\n{textwrap.indent(text, '    ')}"
    return f"n, state = 0, {{'n': 0}}\n{text}"


UNSEEDED = """
draws = random.randrange(999), random.Random().randrange(999), np.random.randint(999)
n = 2 + sum(draws) + np.random.default_rng().integers(999) + os.urandom(1)[0]
jnp.mean((jnp.ones((n, 1)) - jnp.ones(n)) ** 2)
"""
SEEDS = range(40)


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {f"reached_{name}": text for name, text in REACHED.items()}
    scripts |= {f"dormant_{name}": text for name, text in DORMANT.items()}
    scripts |= {f"seed_{seed}": random_program(seed) for seed in SEEDS}
    scripts["out_of_reach"] = (
        "seen = {}\nfor i in range(10**6):\n    w = step(w)\n    seen[i] = 0\n"
        "    if i == 900_000:\n        seen[500_000]; mse()"
    )
    scripts["counted"] = (
        "i = 0\nwhile i < 5000:\n    i += 1\n    w = step(w)\n"
        "    if i > 1000:\n        jax.grad(jnp.sin)(1.0)"
    )
    for copy in range(3):
        scripts[f"unseeded_{copy}"] = UNSEEDED
    return lint_scripts({name: START + text for name, text in scripts.items()})


def outcome(results, name):
    file, findings = results[name]
    return [finding.rule for finding in findings], file.reason


@pytest.mark.parametrize("name", REACHED)
def test_code_that_a_real_run_may_reach_is_checked(results, name):
    assert outcome(results, f"reached_{name}") == (["outer-broadcast"], None)


@pytest.mark.parametrize("name", DORMANT)
def test_code_that_the_real_settings_skip_is_left_alone(results, name):
    assert outcome(results, f"dormant_{name}") == ([], None)


def is_reached_for_real(seed):
    calls = []
    exec(random_program(seed), {"step": id, "w": None, "mse": lambda: calls.append(None)})
    return bool(calls)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_gate_opens_if_it_does_in_a_real_run(results, seed):
    expected = ["outer-broadcast"] if is_reached_for_real(seed) else []
    assert outcome(results, f"seed_{seed}") == (expected, None), random_program(seed)


def test_the_seeds_give_gates_of_both_kinds():
    assert 10 < sum(map(is_reached_for_real, SEEDS)) < 35


def test_an_iteration_that_cannot_be_reached_is_reported(results):
    _, (finding,) = results["out_of_reach"]
    assert (finding.rule, finding.line) == ("unchecked", 13)


def test_calls_after_a_warm_up_are_counted(results):
    _, (finding,) = results["counted"]
    assert "4,000 times" in finding.message


def test_unseeded_generators_give_the_same_findings_on_each_run(results):
    assert len({results[f"unseeded_{copy}"][1][0].message for copy in range(3)}) == 1
