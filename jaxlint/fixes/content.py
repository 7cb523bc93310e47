"""Put rewritten lines back into a file's bytes, leaving every other byte as it was."""

from __future__ import annotations

import ast
import codecs
import io
import itertools
import json
import operator
import re
import tokenize
from collections import Counter
from collections.abc import Iterator, Sequence

from jaxlint.edits import Edit, syntax
from jaxlint.edits.edit import CannotEdit
from jaxlint.edits.syntax import Rewritten
from jaxlint.fixes import notebook_json
from jaxlint.fixes.lines import changes
from jaxlint.source.file import SourceFile

_LINE_END = re.compile(r"(\r\n|\r|\n)")


def edited_content(edit: Edit, content: bytes) -> bytes:
    """`content` is what the edit's source was read from. Raises `CannotEdit`."""
    source, parts = edit.source, list(syntax.apply(edit))
    if source.notebook:
        encoding: str = json.detect_encoding(content)
        mark = content[:2] if encoding in ("utf-16", "utf-32") else b""
        if mark:  # Decoding would forget the byte order.
            encoding += "-le" if mark == codecs.BOM_UTF16_LE else "-be"
        text = content.decode(encoding)
        for part in parts:
            cell = source.notebook.cell_at(part.lines.start)
            assert cell is not None
            written = notebook_json.cell_source(text, cell.number)
            text = notebook_json.with_cell_source(text, cell.number, _merged(written, part))
    else:
        encoding = python_encoding(content)
        text = _merged(content.decode(encoding), *parts)
    try:
        if content.decode(encoding).encode(encoding) != content:
            raise CannotEdit(f"writing the file as {encoding} would change other bytes")
        return text.encode(encoding)
    except UnicodeError as error:
        raise CannotEdit(f"the new code cannot be written as {encoding}") from error


def python_encoding(content: bytes) -> str:
    return tokenize.detect_encoding(iter(content.splitlines(keepends=True)).__next__)[0]


def check_text(before: SourceFile, after: SourceFile) -> None:
    """Raise `CannotEdit` unless the new text parses as the old did, and has all its comments."""
    if len(list(after.syntax_errors())) > len(list(before.syntax_errors())):
        raise CannotEdit("the result would not parse")
    if ast.dump(before.tree) == ast.dump(after.tree):
        raise CannotEdit("it would change nothing")
    if _comments(before.text) - _comments(after.text):
        raise CannotEdit("it would drop a comment")


def _comments(text: str) -> Counter[str]:
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    return Counter(token.string for token in tokens if token.type == tokenize.COMMENT)


def _merged(written: str, part: Rewritten) -> str:
    """`written` differs from what libcst saw by its line ends, and in a notebook by its magics."""
    pieces = _LINE_END.split(written)
    lines, ends = pieces[::2], pieces[1::2]
    before, after = part.before, part.after
    ends.append(ends[-1] if ends else "\n")
    # IPython lets a whole cell be indented.
    pairs = ((old, seen) for old, seen in zip(lines, before, strict=False) if seen.strip())
    margins = (old.removesuffix(seen) for old, seen in pairs if old.endswith(seen))
    margin = next((margin for margin in margins if not margin.strip()), "")
    merged: list[tuple[str, str]] = []
    done = 0
    for old, new in changes(before, after):
        merged += zip(lines[done : old.start], ends[done : old.start], strict=True)
        replaced = [(lines[i], before[i]) for i in old]
        fresh = _as_written([after[i] for i in new], replaced, margin)
        nearest = (
            min(old.start + i, max(old.stop - 1, old.start), len(ends) - 1) for i in range(len(new))
        )
        merged += zip(fresh, (ends[i] for i in nearest), strict=True)
        done = old.stop
    merged += zip(lines[done:], ends[done:], strict=True)
    return "".join(line + end for line, end in merged[:-1]) + merged[-1][0]


def _as_written(
    new: Sequence[str], replaced: Sequence[tuple[str, str]], margin: str
) -> Iterator[str]:
    """Give each new line the magic, such as `%time`, of the line that it replaces."""
    magics = []
    for written, seen in replaced:
        if written.strip() != seen.strip():
            shared = sum(itertools.takewhile(bool, map(operator.eq, written[::-1], seen[::-1])))
            magics.append((seen[: len(seen) - shared], written[: len(written) - shared]))
    for line in new:
        if magics and magics[0][0].strip() and line.startswith(magics[0][0]):
            stand_in, magic = magics.pop(0)
            yield magic + line.removeprefix(stand_in)
        else:
            yield margin + line if line else line
    if magics:
        raise CannotEdit("it would rewrite a line that is not plain Python")
