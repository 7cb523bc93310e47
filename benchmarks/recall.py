"""Plant mistakes in copies of real training scripts, and print how many the default rules catch.

    python benchmarks/recall.py CHECKOUTS --scripts LIST [--each N] [--python PY]

LIST has a script's path within CHECKOUTS in the first column of each line. A mistake is caught if
its rule reports a line that the author would edit. One that stops the dry run counts as missed.
"""

from __future__ import annotations

import argparse
import random
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, suppress
from pathlib import Path

from mistakes import HERE, MISTAKES, PROBE, Mistake, Script

from jaxlint import registry
from jaxlint.engine.options import Options
from jaxlint.engine.pipeline import lint
from jaxlint.findings import Report
from jaxlint.source.sources import Sources


def linted(path: Path, texts: dict[str, str], python: str) -> tuple[dict[str, str], Report]:
    """Each text takes the script's place in turn, as a file beside it."""
    files = {name: f"{path.parent / path.stem}_{name.replace('-', '_')}.py" for name in texts}
    for name, text in texts.items():
        Path(files[name]).write_text(text, encoding="utf-8")
    report = lint(list(files.values()), Options(python=python, use_baseline=False, verbose=True))
    for file in files.values():
        Path(file).unlink()
    return files, report


def outcomes(path: Path, each: int, python: str) -> Iterator[tuple[Mistake, str | None]]:
    """Each mistake that fits the script, and what was reported in its place if it was missed."""
    script = Script(Sources()[path.resolve()].text)
    _, clean = linted(path, {"probed": script.probed()}, python)
    if not any(file.status == "traced" and file.gradients for file in clean.files):
        raise LookupError(f"it is not traced as it stands: {clean.files[0].reason}")
    batches = set(map(int, PROBE.findall("".join(clean.transcripts.values()))))
    candidates = (s for s in script.computed_from_parameters if s.lineno in batches)
    script.activation = next(candidates, None)
    texts = {}
    for mistake in random.Random(path.name).sample(MISTAKES, len(MISTAKES)):
        with suppress(LookupError):
            if len(texts) < each:
                texts[mistake.name] = script.edited(mistake.changes(script))
    files, report = linted(path, texts, python)
    for mistake in (mistake for mistake in MISTAKES if mistake.name in texts):
        lines = texts[mistake.name].split("\n")
        found = [finding for finding in report.findings if finding.path == files[mistake.name]]
        is_caught = any(f.rule == mistake.rule and lines[f.line - 1].endswith(HERE) for f in found)
        instead = "; ".join(
            f"{f.rule} at `{lines[f.line - 1].strip()}`: {f.message}" for f in found
        )
        yield mistake, None if is_caught else instead or "nothing"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--scripts", type=Path, required=True, help="the list of scripts")
    parser.add_argument("--each", type=int, default=len(MISTAKES), help="most mistakes in a script")
    parser.add_argument("--python", default=sys.executable, help="has the projects' packages")
    args = parser.parse_args()

    checkouts, python = args.checkouts.resolve(), str(Path(args.python).absolute())
    listed = [Path(line.split("\t")[0]) for line in args.scripts.read_text().splitlines()]
    planted, caught, scripts = Counter[str](), Counter[str](), set()
    with tempfile.TemporaryDirectory() as copies, chdir(copies):
        for path in (path for path in listed if (checkouts / path).is_file()):
            if not Path(project := path.parts[0]).exists():
                shutil.copytree(checkouts / project, project, symlinks=True)
            try:
                for mistake, instead in outcomes(path, args.each, python):
                    is_core = registry.load_rule(mistake.rule).category == "memory"
                    groups = [mistake.rule, "all", *(["all of memory"] if is_core else [])]
                    planted.update(groups)
                    caught.update([] if instead else groups)
                    scripts.add(path)
                    verdict = f"MISSED, and got {instead}" if instead else "caught"
                    print(f"{path}: {mistake.name}: {verdict}", flush=True)
            except LookupError as reason:
                print(f"{path}: left out: {reason}", flush=True)
    print(f"\nIn {len(scripts)} scripts:")
    for group in sorted(planted, key=lambda group: (group.startswith("all"), group)):
        print(
            f"{group}: {caught[group]} of {planted[group]} ({caught[group] / planted[group]:.0%})"
        )


if __name__ == "__main__":
    main()
