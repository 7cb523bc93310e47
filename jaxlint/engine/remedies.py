"""Settings that get a run further. Each was tried, or is marked as a template to fill in."""

from __future__ import annotations

import ast
import json
import re

from jaxlint.engine.file_plan import FilePlan
from jaxlint.shared.record import Record, Stop
from jaxlint.shared.stop_kinds import KINDS
from jaxlint.source import entry_points, flow
from jaxlint.source.sources import Sources

_TEMPLATE = "  # A template: {}."


def for_stop(
    stop: Stop, plan: FilePlan, sources: Sources | None = None, guessed: Record | None = None
) -> str | None:
    """`guessed` is what was traced at guessed shapes after the stop."""
    setting, settings = KINDS[stop.kind].setting, plan.settings
    if sources and stop.subject and (setting == "returns" or stop.kind == "missing-package"):
        from jaxlint.analyses.loaders import form_of_result  # Most runs have no stop.

        line = f"{_quoted(stop.subject)} = {_quoted(form_of_result(stop, sources))}"
        return _template("tool.jaxlint.returns", line, "give the real shapes and types")
    if setting == "scripts":
        is_about_options = stop.kind in ("exit", "missing-arguments")
        line = f"{_key(plan)} = {_quoted((is_about_options and stop.subject) or '...')}"
        return _template("tool.jaxlint.scripts", line, "fill in its arguments")
    if setting == "python":
        return _template("tool.jaxlint", 'python = "..."', "name the right environment")
    if stop.kind == "too-few-devices":
        return _template("tool.jaxlint", "devices = 8", "as many as it was written for")
    if setting == "time-limit":
        return _template("tool.jaxlint", f"time-limit = {4 * settings.time_limit:g}", "in seconds")
    if setting == "memory-limit":
        line = f'memory-limit = "{4 * settings.memory_limit >> 20}MiB"'
        return _template("tool.jaxlint", line, "as much as it needs")
    return _target_that_traced(plan, guessed) if setting == "targets" else None


def sizes_to_set(record: Record) -> str | None:
    names = dict.fromkeys(name for entry in record.entries for name in entry.unknown_sizes)
    lines = [f"{name if name.isidentifier() else json.dumps(name)} = 128" for name in names]
    return _template("tool.jaxlint.sizes", "\n".join(lines), "give the sizes") if lines else None


def target_to_declare(plan: FilePlan, guessed: Record | None = None) -> str | None:
    """For a file whose functions nothing calls."""
    if tried := _target_that_traced(plan, guessed):
        return tried
    source = plan.source
    for function in reversed(entry_points.functions_defined(source)):
        calls = (source.qualified_name(call.func) for call in source.nodes_in(function, ast.Call))
        computes = any(re.match(r"jax\.(lax|nn|numpy|scipy)\.", name or "") for name in calls)
        if isinstance(function, ast.FunctionDef) and computes and flow.returns_of(function):
            optional, parameters = flow.defaults(function), function.args
            required = [p.arg for p in parameters.args + parameters.kwonlyargs]
            given = ", ".join(f"{name}=..." for name in required if name not in optional)
            line = f'{_key(plan)} = ["{function.name}({given})"]'
            return _template("tool.jaxlint.targets", line, "write each array as f32[8, 128]")
    return None


def _target_that_traced(plan: FilePlan, guessed: Record | None) -> str | None:
    entries = [entry for entry in guessed.entries if entry.call] if guessed else []
    calls = [entry.call for entry in entries if entry.label == entries[-1].label]
    if not calls:
        return None
    # The last function is the likeliest to call the others, and its lowest rank is the plainest.
    line = f"{_key(plan)} = [{_quoted(calls[0])}]"
    return f"[tool.jaxlint.targets]  # It traces at these shapes. Give the real ones.\n{line}"


def _template(table: str, lines: str, instruction: str) -> str:
    return f"[{table}]{_TEMPLATE.format(instruction)}\n{lines}"


def _key(plan: FilePlan) -> str:
    return _quoted(plan.source.path.relative_to(plan.settings.root).as_posix())


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
