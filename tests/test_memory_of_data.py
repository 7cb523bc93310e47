"""The stand-ins show the largest batch of ragged data, and call an unknown image's size a guess.

Set JAXLINT_DATA_PYTHON as for the stand-ins' own tests, to measure real loaders too.
"""

import contextlib
import json

import pytest

from conftest import Project
from data_libraries import ALL_STAND_INS, PYTHON, installed
from test_memory import memory

START = """
import struct, zlib
lengths = [3 + n % 5 for n in range(3000)]
lengths[1777] = 900
documents = [np.ones(n, np.int32) for n in lengths]
def pad(rows):
    longest = max(map(len, rows))
    return np.stack([np.pad(row, (0, longest - len(row))) for row in rows]).astype(np.int32)
def png(height, width):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))
    parts = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0)]
    parts += [b"IDAT" + zlib.compress(bytes(height * (width + 1))), b"IEND"]
    return b"\\x89PNG\\r\\n\\x1a\\n" + b"".join(map(chunk, parts))
"""
END = """
@jax.jit
def consume(batch):
    return batch.sum()
most = 0
for batch in batches:
    consume(batch)
    most = max(most, batch.nbytes)
print(most)
"""
TORCH = "from torch.utils.data import DataLoader, IterableDataset\n"
TF = "import tensorflow as tf\nDataset = tf.data.Dataset\n"
LONGEST = 16 * 900 * 4


def decoded(expression, blob="b'not an image'"):
    return f"""{TF}
def parse(blob):
    image = tf.io.decode_png(blob, channels=3)
    {expression}
batches = Dataset.from_tensor_slices([{blob}] * 64).map(parse).batch(16).as_numpy_iterator()
"""


# Each pipeline, and the bytes of its largest batch.
REAL = {
    "torch_padded": (TORCH + "batches = DataLoader(documents, 16, collate_fn=pad)", LONGEST),
    "torch_joined": (
        TORCH + "batches = DataLoader(documents, 16, collate_fn=np.concatenate)",
        4 * (900 + sum(3 + n % 5 for n in range(1776, 1792) if n != 1777)),
    ),
    "torch_batch_sampler": (
        TORCH + "groups = [range(n, n + 16) for n in range(0, 2976, 16)]\n"
        "batches = DataLoader(documents, batch_sampler=groups, collate_fn=pad)",
        LONGEST,
    ),
    "torch_stream": (
        TORCH + "class Stream(IterableDataset):\n __iter__ = lambda _: iter(documents)\n"
        "batches = DataLoader(Stream(), 16, collate_fn=pad)",
        LONGEST,
    ),
    "grain_padded": (
        "import grain\nsource = grain.MapDataset.source(lengths).map(np.ones)\n"
        "batches = source.batch(16, batch_fn=pad).to_iter_dataset()",
        LONGEST,
    ),
    "huggingface_padded": (
        "from datasets import Dataset\n"
        "data = Dataset.from_dict({'text': ['a' * n for n in lengths]})\n"
        "data = data.map(lambda b: {'ids': [[1] * len(t) for t in b['text']]}, batched=True)\n"
        "batches = (pad(rows['ids']) for rows in data.iter(16))",
        LONGEST,
    ),
    "tf_padded": (
        TF + "data = Dataset.from_tensor_slices(lengths).map(lambda n: tf.range(n))\n"
        "batches = data.padded_batch(16).as_numpy_iterator()",
        LONGEST,
    ),
    "tf_generated": (
        TF + "spec = tf.TensorSpec([None], tf.int32)\n"
        "data = Dataset.from_generator(lambda: iter(documents), output_signature=spec)\n"
        "batches = data.padded_batch(16).as_numpy_iterator()",
        LONGEST,
    ),
    "true_header": (decoded("return image", "png(20, 30)"), 16 * 20 * 30 * 3),
}
STATED = {
    "torch_shuffled": (
        TORCH + "batches = DataLoader(documents[:1778], 16, shuffle=True, collate_fn=pad)",
        LONGEST,
    ),
    "padded_to_one_length": (
        TORCH + "class Many:\n __len__ = lambda _: 10**9\n"
        " __getitem__ = lambda _, i: np.ones(1 + i % 2)\n"
        "batches = DataLoader(Many(), 16, collate_fn=lambda rows: np.ones((16, 900), np.int32))",
        LONGEST,
    ),
    "ensured": (decoded("return tf.ensure_shape(image, (8, 9, 3))"), 16 * 8 * 9 * 3),
    "set": (decoded("image.set_shape([8, 9, None]); return image"), 16 * 8 * 9 * 3),
    "reshaped": (decoded("return tf.reshape(image, [216])"), 16 * 216),
    "resized": (decoded("return tf.image.resize(image / 255, (8, 9))"), 16 * 8 * 9 * 3 * 4),
    "cropped": (decoded("return tf.image.random_crop(image, (8, 9, 3))"), 16 * 8 * 9 * 3),
    "cropped_anywhere": (
        decoded("return tf.image.crop_to_bounding_box(image, tf.reduce_max(image), 0, 8, 9)"),
        16 * 8 * 9 * 3,
    ),
    "imagenet_cropped": (
        TORCH + "import torchvision, torchvision.transforms as T\n"
        "steps = T.Compose([T.Resize(256), T.ToTensor(), T.CenterCrop(8)])\n"
        "loader = DataLoader(torchvision.datasets.ImageNet('x', transform=steps), 16)\n"
        "batches = [next(iter(loader))[0].numpy()]",
        16 * 3 * 8 * 8 * 4,
    ),
}
GUESSED = {
    "as_decoded": decoded("return tf.cast(image, tf.float32) / 255"),
    "flattened": decoded("return tf.reshape(image, [-1])"),
    "halved": decoded("return tf.image.resize(image, (image.shape[0] // 2, 9))"),
    "half_stated": decoded("return tf.ensure_shape(image, (None, None, 3))"),
    "unknown_channels": decoded("return tf.image.resize(tf.io.decode_png(blob), (8, 9))"),
    "imagenet": "import tensorflow_datasets as tfds\n"
    "data = tfds.load('imagenet2012', split='train').map(lambda row: row['image'])\n"
    "batches = data.batch(1).as_numpy_iterator()",
}
ENDLESS = (
    TORCH + "import itertools\nclass Stream(IterableDataset):\n"
    " __iter__ = lambda _: (jnp.ones(1 + n % 3) for n in itertools.count())\n"
    "batches = DataLoader(Stream(), None)"
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("data").resolve())
    project.configure(ALL_STAND_INS)
    scripts = {name: text for name, (text, _) in (REAL | STATED).items()}
    for name, text in (scripts | GUESSED | {"endless": ENDLESS}).items():
        project.script(START + text + END, f"{name}.py")
    with contextlib.chdir(project.root):
        status, out, _ = memory(".", "--output-format=json", "--budget=1MiB")
    assert status == 2
    return {file["path"].removesuffix(".py"): file for file in json.loads(out)["files"]}


@pytest.mark.parametrize("name", REAL | STATED)
def test_the_largest_batch_is_measured(files, name):
    file = files[name]
    assert (file["fits"], file["reason"], file["doubts"]) == (True, None, [])
    programs = [section for section in file["sections"] if section["name"] == "consume"]
    assert max(section["arguments"] for section in programs) == (REAL | STATED)[name][1]


@pytest.mark.parametrize("name", GUESSED)
def test_a_size_that_the_code_does_not_state_supports_no_figure(files, name):
    file = files[name]
    assert (file["fits"], file["total"], file["at_least"]) == (None, None, 0)
    assert "made up" in file["doubts"][0]["reason"]


def test_ragged_data_with_no_end_are_not_within_a_budget(files):
    assert files["endless"]["fits"] is None
    assert "too many to find the largest" in files["endless"]["doubts"][0]["reason"]


@pytest.mark.parametrize(
    ("library", "name"),
    [("torch", "torch_padded"), ("grain", "grain_padded"), ("tensorflow", "tf_padded")],
)
def test_the_largest_batch_of_a_real_loader_is_measured(project, library, name):
    installed(library)
    project.configure("time-limit = 600")
    script = project.script(START + REAL[name][0] + END)
    _, out, _ = memory(str(script), "--output-format=json", f"--python={PYTHON}")
    (file,) = json.loads(out)["files"]
    programs = [section for section in file["sections"] if section["name"] == "consume"]
    assert max(section["arguments"] for section in programs) == LONGEST
