"""`jaxlint record` saves shapes where the data is, and a lint uses them where it is not."""

import contextlib
import http.server
import io
import json
import shutil
import sys
import threading

import numpy as np
import pytest

from conftest import Project
from data_libraries import PYTHON, installed
from jaxlint.cli import main

SIMULATOR = """
import numpy as np
class Box:
    def __init__(self, *shape):
        self.shape, self.dtype = shape, np.dtype("float32")
    def sample(self):
        return np.full(self.shape, 0.31337, "float32")
class Env:
    def __init__(self, name):
        self.observation_space = Box(96, {"hop": 24, "walk": 40}[name])
    def reset(self, seed=None):
        return self.observation_space.sample(), {"level": "sesame"}
    def step(self, action):
        self.steps = getattr(self, "steps", 0) + 1
        facts = {"lives": 31337} if self.steps % 2 else {}
        return self.observation_space.sample(), 0.31337, False, facts
class Wrapper:
    def __init__(self, env):
        self.env = env
    def __getattr__(self, name):
        return getattr(self.env, name)
def make(name):
    return Env(name)
class Tokenizer:
    vocab_size = 500
    def encode(self, text):
        return [31337] * len(text.split())
class Loader:
    def __init__(self, rows, batch_size):
        self.rows, self.batch_size = rows, batch_size
    def __iter__(self):
        starts = range(0, len(self.rows), self.batch_size)
        return iter([{"x": self.rows[n : n + self.batch_size]} for n in starts])
"""
START = """
import glob, os, pickle
import simulator
def column_loss(x):
    assert x.shape == (96, 24), x.shape
    return jnp.mean((x @ jnp.ones((24, 1)) - jnp.ones(96)) ** 2)
"""
SCRIPTS = {
    "simulated": """
class Scaled(simulator.Wrapper):
    def reset(self, seed=None):
        return self.env.reset(seed)
env = Scaled(simulator.make("hop"))
assert isinstance(env.observation_space, simulator.Box) and not hasattr(env, "lives")
seen, _ = env.reset(seed=3)
policy = jax.jit(lambda x: x @ jnp.ones(env.observation_space.shape[1]))
for _ in range(10**6):
    seen, reward, done, _ = env.step(np.asarray(policy(seen)))
    if done:
        seen, _ = env.reset()
column_loss(seen)
""",
    "tokenized": """
tokenizer = simulator.Tokenizer()
with open("data/corpus.txt") as file:
    ids = tokenizer.encode(file.read())
column_loss(jnp.ones((tokenizer.vocab_size, 24))[np.array(ids[:96])])
""",
    "loaded": """
for batch in simulator.Loader(np.load("data/rows.npy"), batch_size=96):
    jax.grad(column_loss)(batch["x"])
""",
    "own_loader": """
WIDTH = 24
def read(folder, options):
    paths = sorted(glob.glob(os.path.join(folder, "*.pickle")))
    rows = [pickle.load(open(path, "rb"))[:WIDTH] for path in paths]
    return np.array(rows * options["copies"], "float32"), len(paths)
rows, count = read("data", {"copies": 32, "rate": 0.1})
assert count == 3
column_loss(rows)
""",
    "indirect": """
import functools
class Sizes:
    kept, rate = 30, 0.1
class Shape:
    most = 29
    @property
    def width(self):
        return self._width()
    def _width(self):
        return 28
class Crop:
    def __call__(self, row):
        return row[:27]
class Options:
    last = 24
def cut(row, n):
    return row[:n]
@functools.cache
def limit():
    return 26
shape, crop, trim = Shape(), Crop(), functools.partial(cut, n=25)
def read(options):
    row = pickle.load(open("data/sesame0.pickle", "rb"))[: Sizes.kept][: shape.most][: shape.width]
    return np.array([trim(crop(row)[: limit()])[: options.last]] * 96, "float32")
column_loss(read(Options()))
""",
}
# An edit, and the call whose entry it makes stale.
EDITS = [
    ("simulated", '"hop"', '"walk"', "simulator.make"),
    ("simulated", "self.env.reset(seed)", "self.env.reset(seed)[:1]", "Scaled"),
    ("loaded", "batch_size=96", "batch_size=48", "simulator.Loader"),
    ("own_loader", "WIDTH = 24", "WIDTH = 12", "read"),
    ("own_loader", '"copies": 32', '"copies": 16', "read"),
    ("own_loader", '"rate": 0.1', '"rate": 0.2', None),
    *(("indirect", str(size), "12", "read") for size in range(25, 31)),
    ("indirect", "last = 24", "last = 12", "read"),
    ("indirect", "0.1", "0.2", None),
]


def record(*arguments, python=sys.executable):
    with contextlib.redirect_stderr(io.StringIO()) as errors:
        return main(["record", f"--python={python}", *arguments]), errors.getvalue()


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A project that has since lost its data and its simulator."""
    project, site = (Project(tmp_path_factory.mktemp(n).resolve()) for n in ("recorded", "site"))
    site.write("simulator.py", SIMULATOR)
    project.configure("")
    project.write("data/corpus.txt", "open sesame " * 200)
    np.save(project.root / "data/rows.npy", np.full((96 * 30, 24), 0.31337, "float32"))
    for number in range(3):
        np.full(30, 0.31337).dump(project.root / f"data/sesame{number}.pickle")
    for name, text in SCRIPTS.items():
        project.script(START + text, f"{name}.py")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        patch.setenv("PYTHONPATH", str(site.root))
        assert record(".") == (0, "")
    shutil.rmtree(project.root / "data")
    return project.root


@pytest.fixture
def elsewhere(recorded, project):
    shutil.copytree(recorded, project.root, dirs_exist_ok=True)
    return project


def test_the_file_is_small_and_holds_no_data(recorded):
    text = (recorded / "jaxlint-shapes.json").read_text()
    assert "f32[96, 24]" in text and len(text) < 4000
    assert not any(word in text for word in ("31337", "sesame", str(recorded.parent)))


def test_each_script_is_traced_from_it(elsewhere):
    report = elsewhere.lint()
    assert [(file.status, file.reason) for file in report.files] == [("traced", None)] * 5
    assert sorted((f.location.path, f.rule) for f in report.findings) == sorted(
        [*((f"{name}.py", "outer-broadcast") for name in SCRIPTS), ("loaded.py", "unjitted-grad")]
    )
    assert "30 times" in next(f.message for f in report.findings if f.rule == "unjitted-grad")


def test_an_entry_is_stale_once_what_it_depends_on_changes(elsewhere):
    path = elsewhere.root / "jaxlint-shapes.json"
    document = json.loads(path.read_text())
    for number, (name, old, new, _) in enumerate(EDITS):
        elsewhere.script(START + SCRIPTS[name].replace(old, new), f"edited/{number:02}.py")
        document["scripts"][f"edited/{number:02}.py"] = document["scripts"][f"{name}.py"]
    path.write_text(json.dumps(document), encoding="utf-8-sig")
    for file, (*_, call) in zip(elsewhere.lint("edited").files, EDITS, strict=True):
        if call:
            assert file.stop.kind == "bad-recording" and f"`{call}`" in file.reason
            assert "is stale" in file.reason
        else:
            assert file.status == "traced"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"f32[2880, 24]"', '"f32[many]"', "is damaged"),
        ('"version": 1', '"version": 2', "not of version 1"),
        ('"scripts": {', '\n<<<<<<< HEAD\n"scripts": {', "merge conflict"),
    ],
)
def test_damage_is_named(elsewhere, old, new, said):
    path = elsewhere.root / "jaxlint-shapes.json"
    path.write_text(path.read_text().replace(old, new))
    findings = elsewhere.lint("loaded.py").findings
    assert any(f.rule == "unchecked" and said in f.message for f in findings)


def test_recording_without_the_data_loses_nothing(elsewhere):
    before = elsewhere.snapshot()
    status, errors = record("own_loader.py", "simulated.py")
    assert (status, errors.count("error")) == (2, 2) and "simulator" in errors
    assert elsewhere.snapshot() == before


def test_a_download_needs_the_flag(project):
    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"1 2 3\n" * 7)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.script(f"""
            import urllib.request
            urllib.request.install_opener(urllib.request.build_opener(urllib.request.ProxyHandler({{}})))
            urllib.request.urlretrieve("http://127.0.0.1:{server.server_port}/rows", "rows.txt")
            jnp.ones((7, 3)) + np.loadtxt("rows.txt")
        """)
        status, errors = record("script.py")
        assert status == 2 and "--allow-network" in errors
        assert record("script.py", "--allow-network") == (0, "")
        server.shutdown()
    assert not (project.root / "rows.txt").exists()
    assert [file.status for file in project.lint().files] == ["traced"]


def test_a_real_loader_is_replayed_with_its_largest_batch(project):
    installed("torch")
    project.write("lengths.txt", "3\n" * 150 + "900\n" + "4\n" * 49)
    project.script("""
        import torch
        class Documents(torch.utils.data.Dataset):
            def __init__(self, path):
                self.lengths = [int(line) for line in open(path)]
            def __len__(self):
                return len(self.lengths)
            def __getitem__(self, index):
                return torch.ones(self.lengths[index])
        def pad(rows):
            return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True)
        for x in torch.utils.data.DataLoader(Documents("lengths.txt"), 8, collate_fn=pad):
            jax.jit(jnp.sum)(x.numpy())
    """)
    assert record("script.py", python=PYTHON) == (0, "")
    (project.root / "lengths.txt").unlink()
    report = project.lint(keep_records=True)
    assert [file.status for file in report.files] == ["traced"]
    assert (8, 900) in {t.shape for record in report.records.values() for t in record.types}
