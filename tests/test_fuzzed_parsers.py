"""Any input to a parser of jaxlint's gives a result or its stated error. The seeds are fixed."""

import contextlib
import json
from pathlib import Path

import jax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlint.config.reading import parse_settings
from jaxlint.errors import JaxlintError
from jaxlint.shared.notebook import read_notebook
from jaxlint.shared.record import TAG, Frame, Job, Outcome, RecordError, decode, encode
from jaxlint.shared.units import format_bytes, parse_bytes
from jaxlint.source.anchors import anchor_of, normalised
from jaxlint.source.directives import check_target, read_directives
from jaxlint.source.file import SourceFile
from jaxlint.worker.script.targets import Declared

seeded = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def soup(*pieces):
    """Text made of a grammar's own pieces gets further into a parser than random text."""
    return st.lists(st.sampled_from(pieces) | st.characters(), max_size=12).map("".join)


def values(*keys):
    leaves = (
        st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(keys) | st.text()
    )
    return st.recursive(
        leaves,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=3)
        ),
        max_leaves=8,
    )


@seeded
@given(soup("8", "0", ".", "e", "e999", "+", "-", "_", " ", "G", "i", "B", "K", "İ", "nan"))
def test_sizes(text):
    with contextlib.suppress(ValueError):
        assert parse_bytes(text) >= 0
        return
    with pytest.raises(ValueError, match="expected a size"):
        parse_bytes(text)


@seeded
@given(st.integers(0, 1 << 58))
def test_a_size_reads_back_as_it_is_printed(count):
    assert parse_bytes(format_bytes(count)) == pytest.approx(count, rel=0.05)


@seeded
@given(
    soup(
        "# jaxlint:",
        "ignore",
        "-file",
        "trace ",
        "[",
        "]",
        ",",
        "r",
        "f(",
        ")",
        "'''",
        "\n",
        "x",
        "\\",
    )
)
def test_comments(text):
    source = SourceFile(Path("/a.py"), f"x = 1  # jaxlint: {text}".encode(errors="replace"))
    directives = read_directives(source, ["r"])
    assert all(problem.partition(":")[0].endswith("a.py") for problem in directives.problems)
    for found in directives.suppressions:
        place = source.locate(found.at)
        assert source.lines[place.line - 1][place.column - 1] == "#"
        anchor = anchor_of(source, Frame("", place.line, 0, place.line, found.at.column))
        assert normalised(anchor.code) == anchor.code


@seeded
@given(soup("f(", ")", "f32[", "]", ",", "8", "(" * 300, "-" * 4000, "\0", "lambda:", "=", "*"))
def test_targets(text):
    try:
        assert check_target(text).endswith(")") or "#" in text
    except ValueError as error:
        assert str(error).startswith("a target is a call")


@seeded
@given(
    st.sampled_from(["f32", "bf16", "i8", "u32", "c64", "bool"]),
    st.lists(st.integers(0, 99), max_size=4),
)
def test_shapes(dtype, shape):
    array = Declared(f"{dtype}[{tuple(shape)}]", {}, {}).evaluate(jax.ShapeDtypeStruct)
    bits = int("".join(filter(str.isdigit, dtype)) or 8)
    assert (array.shape, array.dtype.itemsize * 8) == (tuple(shape), bits)


KEYS = """select exclude thresholds unjitted-grad calls python time-limit memory-budget sizes
    scripts returns targets per-file-ignores baseline""".split()


@seeded
@given(st.sampled_from(KEYS), values(*KEYS, "\0", "!", "a" * 300, "-" * 4000 + "1"))
def test_settings(key, value):
    try:
        assert parse_settings(Path("/"), {key: value}).root == Path("/")
    except JaxlintError as error:
        assert f"{key}`" in str(error)


@seeded
@given(
    values("cells", "metadata", "kernelspec", "language", "tags"),
    soup("%", "%%time", "!", "\n", "\r", " ", "x", "=", "(", ":", "\\", "?", "if x"),
)
def test_notebooks(metadata, code):
    cell = {"cell_type": "code", "source": code, "metadata": metadata}
    for found in read_notebook(json.dumps({"cells": [cell], "metadata": metadata}).encode()).cells:
        assert len(found.lines) == len(found.written)


@seeded
@given(st.text(), st.dictionaries(st.text().filter(lambda key: key != TAG), st.text(), max_size=2))
def test_a_job_arrives_as_it_was_sent(path, returns):
    job = Job(path, "/", True, returns=returns, untraced=(("f", 1, 2, True),))
    assert decode(encode(job), Job) == job


@seeded
@given(values("$", "Outcome", "Frame", "Record", "record", "failure"), st.integers(0, 60))
def test_damaged_records(value, length):
    for text in (
        json.dumps([1, value]),
        json.dumps(value),
        encode(Outcome())[:length],
        "[" * 99999,
    ):
        with contextlib.suppress(RecordError):
            assert isinstance(decode(text, Outcome), Outcome)
