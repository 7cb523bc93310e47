"""A stand-in gives what its library gives, or stops as a gap of jaxlint's own.

Set JAXLINT_DATA_PYTHON to an interpreter with JAX and some of the libraries, and the same
pipelines are dry-run with those in the stand-ins' place.
"""

import re
from pathlib import Path

import pytest

from data_libraries import ALL_STAND_INS, installed, lint_with_libraries

DESCRIBE = """
import itertools
def ends(items):
    items = list(items)
    return len(items), items[0], items[-1]
def shown(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{shown(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, (list, tuple)):
        return "(" + ",".join(map(shown, value)) + ")"
    if not hasattr(value, "shape"):
        return repr(value)
    return str(value.dtype).removeprefix("torch.") + str(list(value.shape)).replace(" ", "")
def expect(name, value, wanted):
    if shown(value) != wanted:
        raise ValueError(f"{name} gives {shown(value)}")
jnp.ones(1)
"""
# What no stand-in has.
GAPS = set(
    """datasets_batch datasets_format_again datasets_format_all datasets_indices
    datasets_iterable datasets_np_dtype datasets_shard grain_mapidx grain_mix grain_pack
    grain_state tensorflow_window torch_batchsampler
    torch_batchsampler_as_sampler torch_batchsampler_cls_as_sampler torch_concat torch_dist
    torch_weighted torchvision_rot""".split()
)


def read_pipelines():
    text = Path(__file__).with_name("pipelines.txt").read_text(encoding="utf-8")
    pipelines, start = {}, ""
    for name, code in re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", text, re.S | re.M):
        code, _, result = code.partition("# gives ")
        if result:
            pipelines[name] = f"{start}{code}expect({name!r}, r, {result.strip()!r})\n"
        else:
            start = code.rstrip() + "\n"
    return pipelines


PIPELINES = read_pipelines()


@pytest.fixture(scope="module")
def results(lint_scripts):
    scripts = {name: DESCRIBE + code for name, code in PIPELINES.items()}
    return lint_scripts(scripts, ALL_STAND_INS)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_stand_in_agrees_or_stops(results, name):
    file, _ = results[name]
    if file.stop and "Image.new" in PIPELINES[name]:
        pytest.importorskip("PIL")
    if name in GAPS:
        assert file.stop and file.stop.blame == "jaxlint", file.reason
    else:
        assert (file.status, file.reason) == ("traced", None)


@pytest.mark.parametrize("library", ["datasets", "grain", "tensorflow", "torch", "torchvision"])
def test_the_real_library_gives_that(project, library):
    installed(library)
    parts = [code for name, code in PIPELINES.items() if name.startswith(f"{library}_")]
    file, _ = lint_with_libraries(project, DESCRIBE + "".join(parts))
    assert (file.status, file.reason) == ("traced", None)
