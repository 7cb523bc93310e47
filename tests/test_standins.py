"""The stand-ins for data libraries give the shapes and types that the libraries do.

Set JAXLINT_DATA_PYTHON to an interpreter with TensorFlow, TFDS, PyTorch, torchvision, datasets,
Grain or some of them, and the same pipelines are dry-run with those.
"""

import pytest

from data_libraries import ALL_STAND_INS, installed, lint_with_libraries

EXPECT = """
def expect(array, shape, dtype):
    found = (tuple(array.shape), str(np.asarray(array).dtype))
    if found != (shape, dtype):
        raise ValueError(found)
def require(fact):
    if not fact:
        raise ValueError("not so")
jnp.ones(1)
"""

PIPELINES = {
    "tf_batches": """
import tensorflow.compat.v2 as tf
images, labels = np.zeros((100, 28, 28, 1), np.uint8), np.arange(100)
def prepare(image, label):
    image = tf.image.resize(tf.image.random_flip_left_right(image), (32, 32)) / 255
    image = tf.image.random_crop(tf.pad(image, [[4, 4], [4, 4], [0, 0]]), [30, 30, 1])
    x = tf.reshape(image, (-1,))
    return {"x": x, "y": tf.one_hot(label, 10), "n": tf.cast(label, tf.int32)}
ds = tf.data.Dataset.from_tensor_slices((images, labels)).shuffle(9).map(prepare).batch(32)
batches = list(ds.prefetch(tf.data.AUTOTUNE).as_numpy_iterator())
require(len(ds) == 4 and len(ds.repeat(3).skip(1).take(20)) == 11)
expect(batches[0]["x"], (32, 900), "float32")
expect(batches[-1]["y"], (4, 10), "float32")
expect(next(iter(ds.unbatch().batch(7, drop_remainder=True)))["n"].numpy(), (7,), "int32")
pairs = tf.data.Dataset.zip((tf.data.Dataset.range(9), ds)).map(lambda i, b: tf.transpose(b["x"]))
expect(next(iter(pairs)), (900, 32), "float32")
""",
    "tf_text": """
import tensorflow as tf
def characters(text):
    return tf.squeeze(tf.io.decode_raw(tf.strings.unicode_split(text, "UTF-8"), tf.uint8), axis=-1)
ds = tf.data.Dataset.from_tensors(b"a" * 50).map(characters).unbatch().batch(8, True).batch(2)
require(len(list(ds)) == 3)
expect(next(iter(ds)), (2, 8), "uint8")
""",
    "torch_loader": """
import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset, default_collate, random_split
class Signals(Dataset):
    def __len__(self):
        return 50
    def __getitem__(self, index):
        return {"x": torch.randn(3, 4).view(-1).unsqueeze(0), "y": index, "w": 0.5}
loader = DataLoader(Signals(), batch_size=16, shuffle=True)
first, *_, last = loader
require(len(loader) == 4 and isinstance(first["x"], torch.Tensor))
expect(first["x"].permute(0, 2, 1), (16, 12, 1), "float32")
expect(last["y"], (2,), "int64")
expect(last["w"], (2,), "float64")
expect(jnp.asarray(first["x"] / 2), (16, 1, 12), "float32")
train, _ = random_split(TensorDataset(torch.zeros(99, 5), torch.arange(99)), [0.8, 0.2])
collate = lambda batch: jax.tree.map(np.asarray, default_collate(batch))
loader = DataLoader(train, 32, collate_fn=collate, drop_last=True)
require(len(train) == 80 and len(loader) == 2)
expect(next(iter(loader))[0], (32, 5), "float32")
""",
    "torchvision_transforms": """
import torchvision.transforms as T
picture = T.ToPILImage()(np.zeros((30, 60, 3), np.uint8))
expect(T.Compose([T.Resize(40), T.Pad(2), T.ToTensor()])(picture), (3, 44, 84), "float32")
steps = [T.Grayscale(), T.RandomCrop(24, padding=4), T.RandomHorizontalFlip(), T.ToTensor()]
flat = T.Compose([*steps, T.Normalize(0.5, 0.5), T.Lambda(lambda x: x.view(1, -1).t())])
expect(flat(picture), (576, 1), "float32")
expect(np.array(T.CenterCrop((8, 9))(picture)), (8, 9, 3), "uint8")
""",
    "huggingface_rows": """
from datasets import Dataset
ds = Dataset.from_dict({"x": np.zeros((50, 6)), "label": list(range(50))})
ds = ds.map(lambda row: {"half": row["x"][:3]}, remove_columns=["x"]).shuffle(seed=0)
parts = ds.train_test_split(test_size=0.1).with_format("numpy")
require(len(parts["train"]) == 45 and ds.column_names == ["label", "half"])
*_, last = parts["train"].iter(batch_size=20)
expect(last["half"], (5, 3), "float32")
expect(parts["test"][:2]["label"], (2,), "int64")
""",
    "grain_pipelines": """
import grain
import grain.python as pygrain
source = [{"x": np.zeros((4, 4), np.float32), "y": i} for i in range(50)]
class Flatten(pygrain.MapTransform):
    def map(self, row):
        return {**row, "x": row["x"].reshape(-1)}
ds = grain.MapDataset.source(source).shuffle(seed=0).map(Flatten()).batch(16)
require(len(ds) == 4)
expect(list(ds.to_iter_dataset())[-1]["x"], (2, 16), "float32")
sampler = pygrain.IndexSampler(50, pygrain.NoSharding(), num_epochs=2, seed=0)
operations = [Flatten(), pygrain.Batch(8, drop_remainder=True)]
batches = list(pygrain.DataLoader(data_source=source, sampler=sampler, operations=operations))
require(len(batches) == 12)
expect(batches[0]["y"], (8,), "int64")
""",
    "array_files": """
import json, struct
from safetensors.numpy import load_file
np.lib.format.open_memmap("big.npy", "w+", np.float32, (2**13, 2**12)).flush()
np.savez_compressed("both.npz", big=np.zeros((2**10, 2**9), np.float32), sizes=[3, 5])
expect(np.load("big.npy", mmap_mode="r")[:7], (7, 4096), "float32")
with np.load("both.npz") as archive:
    require(list(archive["sizes"]) == [3, 5] and archive.files == ["big", "sizes"])
    expect(archive["big"], (1024, 512), "float32")
header = json.dumps({"w": {"dtype": "F16", "shape": [2, 3], "data_offsets": [0, 12]}}).encode()
with open("model.safetensors", "wb") as file:
    file.write(struct.pack("<Q", len(header)) + header + bytes(12))
expect(load_file("model.safetensors")["w"], (2, 3), "float16")
""",
}

PUBLIC_DATA = {
    "tfds_catalogue": """
import tensorflow_datasets as tfds
(train, test), info = tfds.load("cifar100:3.*.*", split=["train[:90%]", "test"], with_info=True)
require(len(train) == 45_000 and info.features["label"].num_classes == 100)
expect(next(iter(tfds.as_numpy(test.batch(64))))["image"], (64, 32, 32, 3), "uint8")
images, labels = tfds.as_numpy(tfds.load("mnist", split="test", batch_size=-1, as_supervised=True))
expect(images, (10_000, 28, 28, 1), "uint8")
require(len(tfds.data_source("fashion_mnist")["train"]) == 60_000)
""",
    "torchvision_catalogue": """
import torch, torchvision
digits = torchvision.datasets.MNIST("x", download=True, transform=torchvision.transforms.ToTensor())
images, labels = next(iter(torch.utils.data.DataLoader(digits, batch_size=64)))
expect(images, (64, 1, 28, 28), "float32")
expect(digits.data.numpy(), (60_000, 28, 28), "uint8")
require(len(set(torchvision.datasets.CIFAR10("x", train=False).targets)) == 10)
""",
    "other_catalogues": """
from datasets import load_dataset
from tensorflow.keras.datasets import cifar10
expect(np.stack(load_dataset("mnist")["test"]["image"]), (10_000, 28, 28), "uint8")
cifar = load_dataset("uoft-cs/cifar10", split="train").with_format("np")
expect(cifar[:4]["img"], (4, 32, 32, 3), "uint8")
(_, labels), _ = cifar10.load_data()
require(labels.shape == (50_000, 1) and labels.max() == 9)
""",
    "idx_download": """
import gzip, struct, urllib.request
urllib.request.urlretrieve("http://127.0.0.1/mirror/t10k-images-idx3-ubyte.gz", "images.gz")
with gzip.open("images.gz") as file:
    require(struct.unpack(">IIII", file.read(16)) == (2051, 10_000, 28, 28))
    require(len(file.read()) == 10_000 * 28 * 28)
""",
}

LIBRARIES = {
    "datasets": ["huggingface_rows", "other_catalogues"],
    "grain": ["grain_pipelines"],
    "tensorflow": ["tf_batches", "tf_text"],
    "tensorflow_datasets": ["tfds_catalogue"],
    "torch": ["torch_loader", "torchvision_catalogue"],
    "torchvision": ["torchvision_transforms"],
}

STATED = """
from loaders import Corpus, read
import absent_library, scipy.io
x, y = read("/nowhere", rows=12)
expect(x, (12, 64), "float32")
expect(next(Corpus().batches())["ids"], (8, 16), "int32")
expect(absent_library.fetch("x").data, (5,), "uint8")
expect(scipy.io.loadmat("absent.mat")["a"], (2, 2), "float64")
"""
RETURNS = """
sizes = { width = 64 }
[tool.jaxlint.returns]
"loaders.read" = "f32[rows, width], i32[rows]"
Corpus.batches = 'repeat({"ids": i32[8, LENGTH]})'
"absent_library.fetch" = "namespace(data=u8[5])"
"scipy.io.loadmat" = '{"a": f64[2, 2]}'
"""
LOADERS = """
LENGTH = 16
def read(path, rows=3):
    return open(path)
class Corpus:
    def batches(self):
        yield from open("/nowhere")
"""
TRAINING = """
import tensorflow_datasets as tfds
for batch in tfds.load("mnist", split="train").batch(100).as_numpy_iterator():
    jax.grad(lambda w: (w * batch["image"]).sum())(1.0)
"""


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = PIPELINES | PUBLIC_DATA | {"stated": STATED}
    scripts = {name: EXPECT + text for name, text in scripts.items()} | {"training": TRAINING}
    scripts["unknown_data"] = TRAINING.replace("mnist", "our_own_data")
    return lint_scripts(scripts, ALL_STAND_INS + RETURNS, {"loaders.py": LOADERS})


@pytest.mark.parametrize("name", [*PIPELINES, *PUBLIC_DATA, "stated"])
def test_stand_in(results, name):
    file, _ = results[name]
    assert (file.status, file.reason) == ("traced", None)


def test_a_loop_over_a_data_set_knows_its_length(results):
    assert [f.message for f in results["training"][1]] == [
        "this gradient runs outside jit 600 times"
    ]


def test_an_unknown_data_set_gets_no_invented_shape(results):
    file, _ = results["unknown_data"]
    assert "it needs data from `tensorflow_datasets.load`" in file.reason


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_real_library_agrees(project, library):
    installed(library)
    scripts = PIPELINES | PUBLIC_DATA
    text = EXPECT + "".join(scripts[name] for name in LIBRARIES[library])
    file, _ = lint_with_libraries(project, text)
    assert (file.status, file.reason) == ("traced", None)
