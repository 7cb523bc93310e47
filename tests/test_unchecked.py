"""Which stops are findings, of what kind, and which left nothing to check."""

import pytest

from jaxlint.shared.stop_kinds import KINDS

START = """\
import contextlib, glob, logging, os, pathlib, pickle, subprocess, sys, threading, time
def mse(w, x, y):
    return jnp.mean((x @ w - y) ** 2)
step = jax.jit(lambda w: w * 0.9)
w, x, y = jnp.ones((4, 1)), jnp.ones((64, 4)), jnp.ones(64)
"""
TRAINED = "for _ in range(100):\n    w = step(w)\n"

# The kind of each one's stop. The finding is on the line that ends with `#`.
UNCHECKED = {
    "no_file": ("missing-data", "data = np.load('data.npy')  #\nstep(data)"),
    "only_operators": ("missing-data", "open('data')  #\nerror = x @ w - y"),
    "unknown_method": (
        "missing-data",
        "def fit(model):\n    open('data')  #\n    model.fit(x)\nfit(None)",
    ),
    "in_the_caller": (
        "missing-data",
        "def load():\n    return open('data').read()  #\ntext = load()\nprint(mse(w, x, y))",
    ),
    "in_a_trace": ("missing-data", "@jax.jit\ndef f(w):\n    w = w + 1\n    open('data')  #\nf(w)"),
    "before_a_warm_up_ends": (
        "missing-data",
        "for i in range(50):\n    if i > 20:\n        step(w)\n    open('data')  #",
    ),
    **{
        f"in_a_later_iteration_{name}": (
            "missing-data",
            f"for i in range(3):\n    w = step(w)\n    {later}\n    open('data')  #",
        )
        for name, later in {
            "ternary": "mse(w, x, y) if i == 2 else None",
            "and": "i == 2 and mse(w, x, y)",
            "match": "match i:\n        case 2: mse(w, x, y)",
            "handler": "try: [0, 1][i]\n    except IndexError: mse(w, x, y)",
            "loop": "for _ in range(i // 2): mse(w, x, y)",
            "comprehension": "[mse(w, x, y) for _ in range(i // 2)]",
        }.items()
    },
    "only_a_comparison": ("missing-data", "open('data')  #\nmask = x > y"),
    "only_an_index": ("missing-data", "open('data')  #\nfirst = x[0, 0, 0]"),
    **{
        f"no_files_in{name}": (
            "missing-data",
            f"def {name}():\n    files = glob.glob('*.npz')\n    for _ in files:  #\n"
            f"        mse(w, x, y)\nstep(w)\n{name}()",
        )
        for name in ("_resume", "_replay")
    },
    "bug": ("error", "rate = {}['rate']  #\nstep(w)"),
    "variable": ("missing-variable", "os.environ['JAXLINT_NOT_SET']  #\nstep(w)"),
    "options": (
        "missing-arguments",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--data', required=True)\n"
        "p.parse_args()  #\nstep(w)",
    ),
    "option_without_a_default": (
        "missing-arguments",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--rows', type=int)\n"
        "args = p.parse_args()\nstep(jnp.ones((args.rows, 1)))  #",
    ),
    "writes_to_no_folder": ("error", "open('no/folder/log', 'w')  #\nstep(w)"),
    "thread_pool": (
        "missing-data",
        "from multiprocessing.pool import ThreadPool\n"
        "def work():\n    open('data')  #\n    step(w)\nThreadPool(2).apply_async(work).wait()",
    ),
    "removed_name": ("other-version", "jax.no_such_function(w)  #"),
    "devices": ("too-few-devices", "assert len(jax.devices()) == 3  #\nstep(w)"),
    "swallowed_refusal": (
        "refused",
        "def main():\n    subprocess.check_output(['true'])  #\n    mse(w, x, y)\n"
        "try:\n    main()\nexcept Exception:\n    logging.exception('failed')",
    ),
    "suppressed_refusal": (
        "refused",
        "with contextlib.suppress(OSError):\n    subprocess.run(['true'])  #\n    step(w)",
    ),
    "swallowed_bug": (
        "error",
        "def main():\n    1 / 0  #\n    step(w)\ntry:\n    main()\nexcept Exception:\n    pass",
    ),
    "handler_exits": (
        "missing-data",
        "try:\n    data = np.load('data.npy')  #\nexcept OSError:\n    sys.exit()\nstep(data)",
    ),
    "handler_returns": (
        "missing-data",
        "def main():\n    try:\n        data = np.load('data.npy')  #\n    except OSError:\n"
        "        return\n    step(data)\nmain()",
    ),
    "exit_for_data": (
        "missing-data",
        "step(w)\nif not os.path.exists('data'):\n    sys.exit()  #\nmse(w, x, y)",
    ),
    "failure_for_data": (
        "missing-data",
        "if not pathlib.Path('data').is_dir():\n    sys.exit('download it')  #\nstep(w)",
    ),
    "return_for_data": (
        "missing-data",
        "def load():\n    if glob.glob('*.npy'):\n        return x\n"
        "def main():\n    step(w)\n    data = load()\n    if data is None:\n        return  #\n"
        "    mse(w, data, y)\nmain()",
    ),
    "branch_for_data": (
        "missing-data",
        "if os.path.isfile('data'):  #\n    step(w)\nelse:\n    print('no data')",
    ),
    "no_files": (
        "missing-data",
        "for file in sorted(pathlib.Path().glob('*.npy')):  #\n    step(w)",
    ),
    "usage": (
        "early-exit",
        "def main():\n    if len(sys.argv) < 2:\n        return 0  #\n    step(w)\n"
        "sys.exit(main())",
    ),
    "guarded_usage": (
        "early-exit",
        "def main():\n    if len(sys.argv) < 2:\n        exit()  #\n    step(w)\n"
        "if __name__ == '__main__':\n    sys.exit(main())",
    ),
    "empty_data_set": (
        "missing-data",
        "class Data:\n    def __init__(self):\n        self.files = glob.glob('*.npy')\n"
        "data = Data()\nfor file in data.files:  #\n    step(w)",
    ),
    "all_in_a_missing_package": ("missing-package", "import absent\nabsent.fit(w)  #"),
    "asks": ("missing-data", "input()  #\nstep(w)"),
    "thread_dies": (
        "missing-data",
        "def work():\n    open('data')  #\n    step(w)\nthreading.Thread(target=work).start()",
    ),
    "future_dies": (
        "missing-data",
        "from concurrent.futures import ThreadPoolExecutor\n"
        "def work():\n    open('data')  #\n    step(w)\nThreadPoolExecutor().submit(work)",
    ),
    "stranded": (
        "unfinished-thread",
        "def work():\n    threading.Event().wait()  #\n    step(w)\n"
        "threading.Thread(target=work, daemon=True).start()",
    ),
    "process": (
        "missing-data",
        "import multiprocessing\ndef work():\n    open('data')  #\n    step(w)\n"
        "multiprocessing.Process(target=work).start()",
    ),
    "sweep": ("handed-to-stub", "import wandb\ndef f():\n    step(w)\nwandb.agent('id', f)  #"),
    "sweep_of_a_partial": (
        "handed-to-stub",
        "import functools, wandb\nwandb.agent('id', function=functools.partial(mse, w, x, y))  #",
    ),
    "missing_trainer": (
        "missing-package",
        "import absent\nclass Task(absent.Module):\n    def loss(self):\n        return step(w)\n"
        "absent.Trainer().fit(Task())  #",
    ),
    "stand_in_gap": (
        "stand-in-gap",
        "import tensorflow as tf\ntf.data.Dataset.range(4).no_such_method()  #\nstep(w)",
    ),
    "stub_in_a_pytree": (
        "stubbed-data",
        "import wandb\nsaved = wandb.restore('run')\njax.tree.map(jnp.add, {'w': w}, saved)  #",
    ),
    "cut_list": (
        "skipped-iteration",
        "sums = []\nfor _ in range(5000):\n    w = step(w)\n    sums.append(w.sum())\n"
        "history = np.array(sums)\njnp.arange(5000) * history  #",
    ),
    "made_up_size": (
        "made-up-value",
        "big = jnp.ones((4096, 4096)) @ jnp.ones((4096, 4096))\n"
        "jnp.ones(int(big[0, 0]) + 2) + jnp.ones(4098)  #",
    ),
}
NOTHING_LEFT = {
    "plots": TRAINED + "import matplotlib.pyplot as plt\nopen('notes')\n"
    "fig, axes = plt.subplots(2)\naxes[0].plot(jnp.mean(w, axis=1) * 2)\nfig.savefig('w.png')",
    "saves": TRAINED + "def save(w, folder, n):\n    with open(folder + f'/{n}.pkl', 'wb') as f:\n"
    "        pickle.dump(jax.device_get(w), f)\n    print('saved', n + 1, w.mean())\n"
    "began = time.time()\nopen('notes')\nsave(w, 'out', 3)\nprint(time.time() - began)",
    "uploads": "def main(w):\n    for _ in range(9):\n        w = step(w)\n"
    "    subprocess.run(['upload'])\n    logging.info('done')\nmain(w)",
    "saves_in_the_loop": "for i in range(3):\n    w = step(w)\n    if i == 2:\n        open('w')",
    "tests_and_picks": TRAINED + "open('notes')\nis_set = w is not None\nprint(w[:, 0], w > 0)",
    "logs_in_a_loop_that_ran": "log = logging.getLogger().getChild('a').info\n"
    "for i in range(3):\n    for _ in range(2):\n        w = step(w)\n        log('a')\n"
    "    open('notes')",
    "commit_hash": "try:\n    commit = subprocess.check_output(['git'])\nexcept OSError:\n"
    "    commit = None\nstep(w)\nif '--evaluate' in sys.argv:\n    mse(w, x, y)",
    "falls_back": "try:\n    w = step(np.load('w.npy'))\nexcept FileNotFoundError:\n    w = w + 1",
    "resumes": "if os.path.exists('w.npy'):\n    w = step(np.load('w.npy'))\n" + TRAINED,
    "makes_a_folder": TRAINED + "if not os.path.exists('out'):\n    os.mkdir('out')\n"
    "if '--evaluate' in sys.argv:\n    mse(w, x, y)",
    "exits_by_choice": TRAINED + "if '--evaluate' not in sys.argv:\n    sys.exit()\nmse(w, x, y)",
    "returns_by_choice": "def report(verbose):\n    if not verbose:\n        return\n"
    "    mse(w, x, y)\nreport(False)\nstep(w)",
    "optional_import": "try:\n    import absent\n    step(w)\nexcept ImportError:\n    pass\nw + 1",
    "shows_an_error": "try:\n    print(step(jnp.ones(3) + jnp.ones(4)))\n"
    "except Exception as error:\n    print(error)",
    "shows_an_error_in_a_function": "def f(w):\n    h = w @ w\n    return jnp.tanh(h)\n"
    "try:\n    jax.jit(f)(w)\nexcept Exception as error:\n    print(error)\nstep(w)",
    "missing_logger": "import absent\nabsent.log(step(w))",
    "formatter": "import matplotlib.ticker as t\nstep(w)\nt.FuncFormatter(lambda v, _: f'{v}%')",
    "already_traced": "import wandb\ndef f():\n    step(w)\nf()\nwandb.agent('id', f)",
    "suppressed": "open('data')  # jaxlint: ignore[unchecked]\nstep(w)",
}
# `mse` is an outer-broadcast, which must be found.
STILL_SEEN = {
    "late_thread": "def work():\n    time.sleep(0.2)\n    mse(w, x, y)\n"
    "threading.Thread(target=work).start()",
    "timer": "threading.Timer(0.2, mse, (w, x, y)).start()\nsys.exit()",
    "executor": "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)\n"
    "pool.submit(time.sleep, 0.2)\npool.submit(mse, w, x, y)",
}
CRASHES = {
    "aborts": ("crash", "os.abort()"),
    "segfault": ("crash", "import ctypes; ctypes.string_at(0)"),
    "exits_abruptly": ("crash", "os._exit(3)"),
    "hoards": ("memory-limit", "rows = [b'x' * 20_000_000 for _ in range(200)]"),
    "one_large_block": ("memory-limit", "b'x' * 4_000_000_000"),
}

SUBCOMMANDS = """
import sys, jax.numpy as jnp
def train():
    return jnp.sin(jnp.ones(3))
if sys.argv[1:] == ["train"]:
    train()
"""
PREPARES = """
import sys, jax, jax.numpy as jnp
print(jax.devices(), jnp.finfo(jnp.float32))
for tokenizer in sys.argv[1:]:
    tokenizer.train()
"""


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {**NOTHING_LEFT, **STILL_SEEN, **{name: s for name, (_, s) in UNCHECKED.items()}}
    scripts |= {name: f"mse(w, x, y)\n{end}\nstep(w)" for name, (_, end) in CRASHES.items()}
    library = "import jax.numpy as jnp\nTABLE = open('table')\ndef f(x):\n    return jnp.sin(x)"
    return lint_scripts(
        {name: START + script for name, script in scripts.items()},
        'memory-limit = "700MiB"',
        {"library.py": library, "subcommands.py": SUBCOMMANDS, "prepares.py": PREPARES},
    )


@pytest.mark.parametrize("name", UNCHECKED)
def test_a_stop_that_leaves_work_is_one_finding_at_its_line(results, name):
    (kind, script), (file, findings) = UNCHECKED[name], results[name]
    lines = enumerate((START + script).splitlines(), start=4)
    marked = [("unchecked", number) for number, line in lines if line.endswith("#")]
    assert [(finding.rule, finding.line) for finding in findings] == marked, file.reason
    assert (file.stop.kind, file.stop.blame) == (kind, KINDS[kind].blame), file.reason
    assert file.status != "traced"


@pytest.mark.parametrize("name", [*NOTHING_LEFT, "library", "prepares"])
def test_there_is_no_finding_if_nothing_was_left(results, name):
    assert results[name][1] == []


def test_a_script_that_runs_none_of_its_jax_code(results):
    file, findings = results["subcommands"]
    assert (file.stop.kind, [(f.rule, f.line) for f in findings]) == (
        "early-exit",
        [("unchecked", 5)],
    )


@pytest.mark.parametrize("name", STILL_SEEN)
def test_threads_are_waited_for(results, name):
    file, findings = results[name]
    assert (file.status, [finding.rule for finding in findings]) == ("traced", ["outer-broadcast"])


@pytest.mark.parametrize("name", CRASHES)
def test_what_came_before_a_crash_is_kept(results, name):
    file, findings = results[name]
    assert [(f.rule, f.line) for f in findings] == [("outer-broadcast", 6), ("unchecked", 10)]
    assert file.stop.kind == CRASHES[name][0]


def test_what_came_before_a_hang_in_native_code_is_kept(project):
    project.configure("time-limit = 3")
    project.script(START + "mse(w, x, y)\nsum(range(10**15))\nstep(w)")
    report = project.lint()
    assert [finding.rule for finding in report.findings] == ["outer-broadcast", "unchecked"]
    assert report.files[0].stop.kind == "time-limit"


def test_a_producer_that_a_cut_loop_leaves_waiting_has_been_checked(project):
    project.script("""
        import queue, threading
        step, batches = jax.jit(lambda x: x + 1), queue.Queue(maxsize=1)
        def produce(put):
            for i in range(1000):
                batch = step(jnp.ones(3))
                if i < 0:
                    batch = batch.unknown()
                put(batch)
        threading.Thread(target=produce, args=(batches.put,)).start()
        for _ in range(1000):
            step(batches.get())
    """)
    assert project.lint().findings == []
