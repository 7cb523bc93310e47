"""IPython's additions to Python, replaced line for line."""

from __future__ import annotations

import ast
import re
import tokenize
import warnings
from collections.abc import Callable, Sequence

Parser = Callable[[str], object]

# Cell magics whose body is Python, and line magics that run a statement.
_RUNS_PYTHON = r"(?:capture|debug|memit|prun|snakeviz|time|timeit)\b"
_OPTION = r"-\w*[ilnpr]\s*[\d.]+|-[DTsv]\s+[\w./]+|--?\w[\w-]*"
_BEFORE_STATEMENT = re.compile(rf"%{{0,2}}{_RUNS_PYTHON}(?:\s+(?:{_OPTION}))*(?:\s+|$)")
_COMPOUND = re.compile(r"(?:for|if|while|with)\b")
_ENVIRONMENT = re.compile(r"%(?:set_)?env\s+(\w+)\s*[= ]\s*([^\s${][^${]*)")
_TIMED_VALUE = re.compile(r"([^=!%#]+=\s*)(%time\s+)([^!%\s-].*)")
_CAPTURED_OUTPUT = re.compile(r"([^=!%#]+=\s*)[!%].*")
# The usual commands whose % is left out, unless an operator shows the name to be a variable's.
_BARE_COMMAND = re.compile(
    r"(?:cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|pwd|pylab|rm|run|uv)"
    r"(?:\s+(?![^\w\s]+\s|\W*=|[,(\[]).*)?"
)
_ESCAPE_OR_HELP = re.compile(r"[!%?,;/].*|[^#'\"]*[\w*\]]\?\??\s*")
_PROMPT = re.compile(r"\s*(?:>>>|In \[\d+\]:|(\.{3,}:?))(?: |$)")


def as_python(written: Sequence[str], parse: Parser) -> tuple[list[str], SyntaxError | None]:
    """A cell that is in another language, or does not parse, is left blank."""
    lines, blank = _without_prompts(written), [""] * len(written)
    code = [i for i, line in enumerate(lines) if line.strip()[:1] not in ("", "#")]
    while code and (header := lines[code[0]].lstrip()).startswith("%%"):
        if not re.match(_RUNS_PYTHON, header[2:]):
            return blank, None
        # Only %%timeit runs the rest of its own line, as set-up.
        lines[code.pop(0)] = (header.startswith("%%timeit") and _timed_statement(header)) or ""
    if code:  # IPython lets a whole cell be indented.
        margin = _indentation(lines[code[0]])
        lines = [line.removeprefix(margin) for line in lines]
    if len(code) == 1 and _BARE_COMMAND.fullmatch(lines[code[0]]):  # `cd /data` would parse.
        lines[code[0]] = "pass"
    while (error := _syntax_error(lines, parse)) is not None:
        magic = _magic_behind(error, lines)
        if magic is None:
            return blank, error
        while lines[magic].endswith("\\") and magic + 1 < len(lines):
            lines[magic], lines[magic + 1] = "", lines[magic][:-1] + lines[magic + 1]
            magic += 1
        lines[magic] = _without_magic(lines[magic])
    return lines, None


def _without_prompts(lines: Sequence[str]) -> list[str]:
    """For a cell that was pasted from a console."""
    first = _PROMPT.match(next(filter(str.strip, lines), ""))
    if not first or first[1]:
        return list(lines)
    return [line[prompt.end() :] if (prompt := _PROMPT.match(line)) else line for line in lines]


def _magic_behind(error: SyntaxError, lines: Sequence[str]) -> int | None:
    index = min(error.lineno or 1, len(lines)) - 1
    suspects = (i for i in (index, *range(index)) if _without_magic(lines[i]) != lines[i])
    # `%` or `!` can also begin a line within brackets or a string.
    return next((i for i in suspects if _leaves_nothing_open(lines[:i])), None)


def _leaves_nothing_open(lines: Sequence[str]) -> bool:
    try:
        list(tokenize.generate_tokens((line + "\n" for line in lines).__next__))
    except (tokenize.TokenError, SyntaxError):
        return False
    return True


def _without_magic(line: str) -> str:
    code = line.lstrip()
    if timed := _timed_statement(code):
        code = timed
    elif match := _ENVIRONMENT.fullmatch(code):
        code = f"__import__('os').environ[{match[1]!r}] = {match[2].strip()!r}"
    elif _ESCAPE_OR_HELP.fullmatch(code) or _BARE_COMMAND.fullmatch(code):
        code = "pass"
    elif match := _TIMED_VALUE.fullmatch(code):
        code = match[1] + " " * len(match[2]) + match[3]
    elif match := _CAPTURED_OUTPUT.fullmatch(code):
        code = f"{match[1]}[]"
    return _indentation(line) + code


def _timed_statement(code: str) -> str | None:
    """The statement that a magic runs, with its expressions in their columns."""
    magic = _BEFORE_STATEMENT.match(code)
    if magic is None or not (statement := code[magic.end() :]):
        return None
    if not (code.startswith("%") or statement[0].isidentifier()):  # `time = 3` is Python.
        return None
    if keyword := _COMPOUND.match(statement):
        python = keyword[0] + " " * magic.end() + statement[keyword.end() :]
    else:
        python = "0;".ljust(magic.end()) + statement
    return None if _syntax_error([python], ast.parse) else python


def _indentation(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _syntax_error(lines: Sequence[str], parse: Parser) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            parse("\n".join(lines))
    except SyntaxError as error:
        return error
    return None
