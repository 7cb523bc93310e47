"""Answer commands that only report, such as asking git for a revision. No process is started."""

from __future__ import annotations

import _thread
import contextlib
import os
import pathlib
import re
import shlex
from collections.abc import Sequence
from typing import Any

# Not the real one, or a cached result would hold for one commit only.
REVISION, BRANCH = "1234567890" * 4, "main"
_COMMIT = f"tree {REVISION}\nauthor a <a> 0 +0000\ncommitter a <a> 0 +0000\n\nA commit\n"
_DATES = {
    "d": "Thu Jan 1 00:00:00 1970 +0000",
    "D": "Thu, 1 Jan 1970 00:00:00 +0000",
    "i": "1970-01-01 00:00:00 +0000",
    "I": "1970-01-01T00:00:00+00:00",
    "s": "1970-01-01",
    "t": "0",
}
_GIT_FORMAT = {"H": REVISION, "h": REVISION[:7], "n": "\n"}
_GIT_FORMAT |= {who + form: date for who in "ac" for form, date in _DATES.items()}
# The first pattern that matches the start of a command counts. Git's own options are left out.
_ANSWERS = {
    r"git (--)?version": "git version 2.40.0",
    r"git (rev-parse.* --abbrev-ref|symbolic-ref|branch --show-current|name-rev)": BRANCH,
    r"git branch( --?[\w-]*(list|color|v|a|all))*$": f"* {BRANCH}",
    r"git rev-parse.* --is-inside-work-tree": "true",
    r"git (rev-parse.* --short|describe)": REVISION[:7],
    r"git rev-list.* --count": "1",
    r"git (rev-parse|rev-list|log|show|merge-base)\b(?!.*:\S*$)(?!.* --git)": REVISION,
    r"git (status|diff|diff-index|diff-files|ls-files.* (-o|-m|--others|--modified))\b": "",
    r"git (config( --get)? [\w.]+$|remote($| -v| get-url)|tag --points-at)": "",
    r"(python[\d.]* -m |uv )?(pip3?|conda) (freeze|list|env export)": "",
    r"(hostname|whoami)\b": "localhost",
    r"nproc$": str(os.cpu_count()),
    r"nvidia-smi$": "",
    # pyGLFW, which MuJoCo's environments import, asks its library for its version.
    r"(?s)python[\d.]* -c .*glfwGetVersion": "(3, 4, 0)",
}
# What these print describes the machine, and could set a size. Nobody may read it.
_ONLY_FOR_SHOW = ("date", "df", "echo", "free", "ls", "lscpu", "nvcc", "nvidia-smi", "uname")


def pretend_to_run(
    process: Any, words: Any, folder: Any, shell: bool, pipes: Sequence[int]
) -> bool:
    """Give a `Popen` its output and its status, if the command is known."""
    _, _, _, output, _, _ = pipes
    words = [words] if isinstance(words, str | bytes | os.PathLike) else list(words)
    words = _first_command(os.fsdecode(words[0])) if shell else list(map(os.fsdecode, words))
    if not words:
        return False
    command = " ".join([os.path.basename(words[0]), *words[1:]])
    command = re.sub(r"^git( -[Cc] \S+| --no-pager| --git-dir[= ]\S+)+", "git", command)
    if command.startswith("git cat-file --batch") and -1 not in (pipes[0], output):
        with_content = "--batch-check" not in command
        # Not by `threading`, whose threads a dry run waits for.
        _thread.start_new_thread(
            _describe_objects, (os.dup(pipes[0]), os.dup(output), with_content)
        )
    elif (answer := _answer(command, folder)) is not None:
        if answer and output != -1:
            os.write(output, f"{answer}\n".encode())
    elif output != -1 or command.partition(" ")[0] not in _ONLY_FOR_SHOW:
        return False
    process._close_pipe_fds(*pipes)
    process.returncode = 0
    return True


def _first_command(line: str) -> list[str]:
    """Of a shell's line, if the rest only trims its output or stands by for its failure."""
    line = re.sub(r"\d?>\s*(/dev/null|&\d)|^\s*cd \S+\s*(&&|;)", "", line)
    first, *rest = re.split(r"\s*\|\|?\s*", line)
    is_trimmed = all(re.match(r"(cut|echo|grep|head|sed|tail|tr|true)\b", part) for part in rest)
    with contextlib.suppress(ValueError):
        if is_trimmed and not re.search("[;&<>`]", line):
            return shlex.split(first)
    return []


def _answer(command: str, folder: Any) -> str | None:
    # Paths are built on these.
    if asked := re.match(
        r"git rev-parse.* --(show-toplevel|(absolute-)?git(-common)?-dir)", command
    ):
        here = pathlib.Path(os.fsdecode(folder or os.curdir)).absolute()
        top = next((up for up in (here, *here.parents) if (up / ".git").exists()), here)
        return str(top if asked[1] == "show-toplevel" else top / ".git")
    if layout := re.match(
        r"git (?:log|show) .*--(?:pretty|format)=(?:t?format:)?(\S*%\S+)", command
    ):
        return re.sub(r"%([ac]?\w)", lambda field: _GIT_FORMAT.get(field[1], ""), layout[1])
    return next((text for start, text in _ANSWERS.items() if re.match(start, command)), None)


def _describe_objects(questions: int, answers: int, with_content: bool) -> None:
    """GitPython keeps this command running, and asks it about each commit."""
    with contextlib.suppress(OSError), open(questions) as names, open(answers, "w", 1) as output:
        for name in map(str.strip, names):
            known = name if re.fullmatch("[0-9a-f]{40}", name) else REVISION
            output.write(f"{known} commit {len(_COMMIT)}\n")
            if with_content:
                output.write(f"{_COMMIT}\n")
