"""Real editors, set up as docs/editors.md says."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from pages import CHECKOUT, blocks

REPORT_AND_QUIT = """
vim.cmd.edit("script.py")
vim.wait(120000, function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.lsp.buf.code_action({ apply = true, filter = function(a) return a.title:find("Suppress") end })
vim.wait(120000, function() return #vim.diagnostic.get(0) == 0 end)
local line = vim.api.nvim_get_current_line()
io.write(vim.json.encode({ found.code, line:sub(found.col + 1, found.end_col), line }))
vim.cmd("qa!")
"""


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim 0.11 or later")
def test_neovim(project, tmp_path):
    call = "jnp.where(jnp.ones((9, 1)) > 0, jnp.ones(9), 0.0)"
    project.script(f"s = '😀é'; {call}")
    project.configure("")
    (set_up,) = blocks("docs/editors.md", "lua")
    (tmp_path / "init.lua").write_text(set_up.replace("~/projects", str(tmp_path)))
    (tmp_path / "act.lua").write_text(REPORT_AND_QUIT)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": path, "XDG_STATE_HOME": str(tmp_path)}
    command = ["nvim", "--headless", "-n", "-u", tmp_path / "init.lua", "-S", tmp_path / "act.lua"]
    done = subprocess.run(command, env=environment, capture_output=True, timeout=300)
    assert json.loads(done.stdout) == [
        "where-broadcast",
        call,
        f"s = '😀é'; {call}  # jaxlint: ignore[where-broadcast]",
    ]


@pytest.mark.installs
@pytest.mark.skipif(not shutil.which("npm"), reason="needs Node.js")
def test_the_vs_code_extension_builds(tmp_path):
    built = shutil.ignore_patterns("node_modules", "dist", "*.vsix")
    folder = shutil.copytree(CHECKOUT / "editors/vscode", tmp_path / "vscode", ignore=built)
    subprocess.run("npm install && npm run package", shell=True, cwd=folder, check=True)
    with zipfile.ZipFile(folder / "jaxlint.vsix") as package:
        manifest = json.loads(package.read("extension/package.json"))
        assert b"initializationOptions" in package.read(f"extension/{manifest['main'][2:]}")
