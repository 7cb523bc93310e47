from pathlib import Path

from jaxlint.rule.testing import check_examples


def test_examples():
    check_examples("staged-psum", Path(__file__).parent / "examples")
