"""How a stop is shown, accepted and explained, and what must not leak with it."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from jaxlint import registry
from jaxlint.cli import main
from jaxlint.shared.stop_kinds import KINDS
from pages import CHECKOUT

STOPS = "print('epoch', 41 + 1)\nx = np.load('data.npy')\njnp.sin(x)"
SECRET = "hunter2-Zx81kQ77"
LEAKS = {
    "printed": "print('key:', key, file=sys.stderr); sys.exit(1)",
    "exit_message": "sys.exit(f'bad key {key}')",
    "raised_in_part": "raise ValueError(f'bad key {key[:5]} or {key.upper()}')",
    "converted": "int(key)",
    "looked_up": "{}[key[::-1]]",
    "in_a_path": "open(f'/data/{key}/train.npy')",
    "looked_for": "if not os.path.exists(key): sys.exit()",
    "given_to_jax": "jnp.ones(3, dtype=key)",
    "an_option": "import argparse; argparse.ArgumentParser().parse_args([key])",
    "from_a_file": "raise RuntimeError(open('token.txt').read())",
    "static": "f = jax.jit(lambda x, name: x + 1, static_argnums=1)\n"
    "for i in range(50): f(1.0, f'{key}{i}')",
}


def run(capsys, *arguments):
    status = main([*arguments, "--python", sys.executable])
    return status, *capsys.readouterr()


def test_a_stop_in_each_format_and_each_way_to_accept_it(project, capsys):
    project.script(STOPS)
    status, out, _ = run(capsys, "--output-format", "json")
    document = json.loads(out)
    (finding,), (file,) = document["findings"], document["files"]
    assert (status, finding["rule"], finding["line"]) == (1, "unchecked", 5)
    assert [place["line"] for place in finding["related"]] == [6]
    assert file["stop"] == {"kind": "missing-data", "blame": "input"}
    assert "A template" in file["suggestion"]
    assert "warning[unchecked]" in run(capsys)[1]
    assert "title=jaxlint (unchecked)" in run(capsys, "--output-format", "github")[1]
    (result,) = json.loads(run(capsys, "--output-format", "sarif")[1])["runs"][0]["results"]
    assert result["ruleId"] == "unchecked"

    assert run(capsys, "--select", "key-reuse")[0] == 1
    assert run(capsys, "--no-exec")[0] == run(capsys, "--ignore", "unchecked")[0] == 0
    assert run(capsys, "--write-baseline")[0] == run(capsys)[0] == 0


def test_the_template_for_missing_data_gets_further(project):
    project.script(STOPS)
    project.write("pyproject.toml", project.lint().files[0].suggestion.replace(", i32[1000]", ""))
    report = project.lint()
    assert (report.files[0].status, report.findings) == ("traced", [])


def test_verbose_goes_to_the_terminal_only(project, capsys):
    project.script(STOPS)
    project.configure('scripts."script.py" = "--rate 3"')
    _, out, err = run(capsys, "--verbose", "--output-format", "json")
    for shown in (sys.executable, "--rate 3", "epoch 42", "Traceback", "FileNotFoundError"):
        assert shown in err
    assert "epoch 42" not in out + "".join(run(capsys)[1:])


def test_secrets_reach_neither_reports_nor_the_cache(project, capsys, monkeypatch):
    monkeypatch.setenv("API_KEY", SECRET)
    project.write("token.txt", "opensesame")
    for name, code in LEAKS.items():
        start = "import os, sys\nkey = os.environ['API_KEY']\n"
        project.script(f"{start}{code}\njnp.sin(jnp.ones(3))", f"{name}.py")
    _, out, err = run(capsys, "--output-format", "json")
    assert len(json.loads(out)["findings"]) == len(LEAKS)
    cached = (path.read_bytes() for path in Path(os.environ["JAXLINT_CACHE_DIR"]).iterdir())
    everything = (out + err + b"".join(cached).decode("latin-1")).lower()
    assert re.findall("hunte|zx81|18xz|opensesame", everything) == []
    assert "/data/$API_KEY/train.npy" in out


def test_a_script_answers_for_the_library_that_it_did_not_reach(project):
    project.script("def loss(x):\n    return jnp.sum(x)", "model.py")
    project.script("import model\nprint(model.loss(np.load('data.npy')))", "train.py")
    found = [(finding.path, finding.rule) for finding in project.lint("model.py").findings]
    assert found == [("train.py", "unchecked")]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_explained_and_in_the_manual(kind, capsys):
    assert main(["explain", kind]) == 0
    assert capsys.readouterr().out.startswith(f"# {kind}\n")
    assert f"| `{kind}` |" in registry.rule_page("unchecked")
    manual = (CHECKOUT / "docs/usage.md").read_text(encoding="utf-8")
    assert re.search(rf"^\| `{KINDS[kind].blame}` \|.*`{kind}`", manual, re.MULTILINE)
