import shlex
import sys

from jaxlint.cli import main
from pages import blocks

PAGE = "docs/getting-started.md"


def test_each_command_prints_what_the_page_shows(project, capsys):
    (code,) = blocks(PAGE, "python")
    script = project.write("train.py", code)
    for block in blocks(PAGE, "console"):
        command, _, shown = block.partition("\n")
        main([*shlex.split(command.removeprefix("$ jaxlint")), "--python", sys.executable])
        assert capsys.readouterr().out == shown
    assert "jax.checkpoint" in script.read_text()
