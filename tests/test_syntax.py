import ast
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from jaxlint.source.sources import Sources

PIECES = [
    "x = 1",
    "y = 2; z = 3",
    "@wrap",
    "@(\n  wrap)",
    "def f():\n    return f'{x}é'",
    "    x += 1",
    "if x:\n    pass",
    "else:\n    pass",
    "# note",
    "",
    "\\",
    "s = '''",
    "'''",
    "(",
    ")",
    "\f",
]
edits = st.tuples(
    st.integers(0, 8), st.integers(0, 2), st.lists(st.sampled_from(PIECES), max_size=2)
)


def dump(source):
    return repr(source.problem), ast.dump(source.tree, include_attributes=True), len(source.parents)


@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(st.lists(edits, min_size=1, max_size=6))
def test_parsing_an_edit_gives_the_tree_of_the_whole(changes):
    path, parsed = Path("/edited.py"), {}
    pieces = [PIECES[i] for i in (0, 2, 4, 8, 6, 1, 3, 4)]
    for start, removed, added in [(0, 0, []), *changes]:
        pieces[start : start + removed] = added
        contents = {path: "\n".join(pieces).encode()}
        assert dump(Sources(contents, parsed=parsed)[path]) == dump(Sources(contents)[path])


def test_untouched_statements_are_reused():
    path, parsed = Path("/edited.py"), {}
    first = Sources({path: b"a\nb\nc\nd\n"}, parsed=parsed)[path].tree.body
    second = Sources({path: b"a\nb\nnew\nc\nd\n"}, parsed=parsed)[path].tree.body
    assert (second[0], second[-1], second[-1].lineno) == (first[0], first[-1], 5)
