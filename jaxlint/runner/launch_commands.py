"""Find the commands that a project's documents, shell scripts and job files give for a script."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from jaxlint.runner import shell_text
from jaxlint.runner.shell_text import OPEN, Line
from jaxlint.shared.dependencies import LARGEST_HASHED, Dependencies
from jaxlint.shared.places import INSTALL_FOLDERS

# A folder with more entries holds data or results.
MOST_ENTRIES = 500
MOST_FOLDERS = 200
DEEPEST_FOLDER = 3

_HOLDS_COMMANDS = re.compile(
    r"(?i)readme.*|makefile|justfile|.*\.(md|rst|sh|bash|zsh|slurm|sbatch|sub|job|pbs|lsf|sge)"
)
_LAUNCHER = re.compile(
    rf"(?i)\b(i?python[\d.]*|srun|mpirun|mpiexec|torchrun|run|launch|\w+\.sh)\b|{OPEN}|^\W*$"
)
_IS_NOT_TRAINING = re.compile(
    r"(?i)(\b|_)(eval|evaluate|test|infer|inference|predict|sample|resume|debug)(_only)?$"
)
_SECRET = re.compile(r"(?i)(api|access|wandb|private)[-_.]?key|secret|password|(\b|_)token$")
_DEVICES = re.compile(
    r"(?:--gres[= ]gpu(?::[A-Za-z]\w*)?:|--gpus(?:-per-node)?[= ](?:\w+:)?|device_count=)(\d+)"
    r"|CUDA_VISIBLE_DEVICES=[\"']?(\d[\d,]*)"
)


class Command(NamedTuple):
    arguments: tuple[str, ...]
    # Such as `README.md:12`, from the project's root.
    source: str
    # As many as the command, or the job file around it, asks for.
    devices: int | None = None


def commands_for(script: Path, root: Path, dependencies: Dependencies) -> list[Command]:
    """The likeliest to train comes first. What is looked at is noted in `dependencies`."""
    ranked: list[tuple[tuple[int, ...], Command]] = []
    for file in (script, *_documents(script, root, dependencies)):
        with contextlib.suppress(OSError):
            content = dependencies.read(file)
            if os.fsencode(_name_of(script)) in content.replace(b"\0", b""):
                ranked += _commands_in(file, content, script, root, dependencies)
    by_arguments: dict[tuple[str, ...], Command] = {}
    for _, command in sorted(ranked, key=lambda pair: pair[0]):
        by_arguments.setdefault(command.arguments, command)
    return list(by_arguments.values())


def _documents(script: Path, root: Path, dependencies: Dependencies) -> Iterator[Path]:
    """The nearest to the script come first."""
    above = [folder for folder in script.parents if folder.is_relative_to(root)]
    pending, seen = deque((folder, 0) for folder in above), set(above)
    for _ in range(MOST_FOLDERS):
        if not pending:
            return
        folder, depth = pending.popleft()
        try:
            with os.scandir(folder) as listing:
                entries = list(itertools.islice(listing, None if depth == 0 else MOST_ENTRIES))
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if depth and (len(names) == MOST_ENTRIES or names & {"pyvenv.cfg", "conda-meta", ".git"}):
            continue
        dependencies.note(os.path.join(folder, ""))
        for entry in sorted(entries, key=lambda entry: entry.name):
            path = Path(entry.path)
            if entry.name.startswith((".", "__")) or entry.name in INSTALL_FOLDERS or path in seen:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending += [(path, depth + 1)] if depth < DEEPEST_FOLDER else []
            elif _HOLDS_COMMANDS.fullmatch(entry.name) and _is_small_file(path):
                yield path


def _is_small_file(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) <= LARGEST_HASHED


def _commands_in(
    file: Path, content: bytes, script: Path, root: Path, dependencies: Dependencies
) -> Iterator[tuple[tuple[int, ...], Command]]:
    mention = re.compile(rf"[^\s\"'`=(]*(?<![\w-]){re.escape(_name_of(script))}(\.py)?(?![\w/.-])")
    is_prose, devices = file.suffix.lower() in (".md", ".rst", ".txt", ".py", ""), None
    for line in shell_text.lines_of(content):
        if asked := _DEVICES.search(line.text):
            devices = int(asked[1]) if asked[1] else len(asked[2].strip(",").split(","))
        elif is_prose:
            devices = None
        for found in mention.finditer(line.text) if _name_of(script) in line.text else ():
            before, after = line.text[: found.start()], line.text[found.end() :]
            path = found[0]
            if not found[1]:
                if not (re.search(r"\s-\w*m\s*$|\.sh\s+$", before)):
                    continue
                ending = "/__main__.py" if script.name == "__main__.py" else ".py"
                path = path.replace(".", "/") + ending
            elif not _LAUNCHER.search(before):
                continue
            doubt = _doubt(path, line, file, script, root, dependencies)
            if before.count("`") % 2:
                after = after.partition("`")[0]
            words = shell_text.words_of(re.sub(r"""^["'](?=\s)""", "", after))
            if doubt is None or {"-h", "--help", "--helpfull"} & set(words):
                continue
            is_sentence = bool(words) and is_prose and not re.search(r"[-=/.+]\w", " ".join(words))
            is_other = any(map(_IS_NOT_TRAINING.search, words)) or before.lstrip()[:1] == "#"
            source = f"{os.path.relpath(file, root)}:{line.number}"
            for gaps, arguments in _completions(words):
                rank = (doubt, is_sentence, is_other, gaps, not file.name.lower().startswith("re"))
                yield rank, Command(arguments, source, devices)


def _name_of(script: Path) -> str:
    return script.parent.name if script.name == "__main__.py" else script.stem


def _doubt(
    path: str, line: Line, file: Path, script: Path, root: Path, dependencies: Dependencies
) -> int | None:
    """0 if a path in a command is the script's, 1 if it may be, and None if it is another's."""
    if OPEN not in path and not path.startswith(("/", "~")):
        above = [folder for folder in file.parents if folder.is_relative_to(root)]
        for folder in (*(f / line.folder for f in above if OPEN not in line.folder), *above):
            meant = os.path.normpath(folder / path)
            if dependencies.is_file(meant):
                return 0 if Path(meant) == script else None
    # It was written for another machine, or for a folder that the reader has gone to.
    written = Path(path).parts
    pairs = zip(reversed(written), reversed(script.relative_to(root).parts), strict=False)
    return 1 if all(theirs in (ours, "..") or OPEN in theirs for theirs, ours in pairs) else None


def _completions(words: Sequence[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
    """The arguments without those that the text leaves open, and then with names in their place."""
    groups: list[list[str]] = []
    for word in words:
        is_value = groups and re.fullmatch(r"--?[A-Za-z][^=]*", groups[-1][-1])
        if is_value and not re.match(r"--?[A-Za-z]", word):
            groups[-1].append(word)
        else:
            groups.append([word])
    for group in groups:
        name, equals, _ = group[0].partition("=")
        if _SECRET.search(name):
            group[:] = [f"{name}={OPEN}secret"] if equals else [name, f"{OPEN}secret"][: len(group)]
    closed = [group for group in groups if OPEN not in "".join(group)]
    has_gaps = len(closed) < len(groups)
    yield int(has_gaps), tuple(word for group in closed for word in group)
    if has_gaps:
        yield 1, tuple(word.replace(OPEN, "") for group in groups for word in group)
