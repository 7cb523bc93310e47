import ast
import re
from collections.abc import Iterator

from jaxlint.analyses.jit_source import jitted_functions
from jaxlint.analyses.notebooks import is_shown_by_notebook
from jaxlint.analyses.runs import Runs, moment_of
from jaxlint.record import EffectKind, SideEffect, TracerError
from jaxlint.rule import Context, Hazard, Label, Rule, SourceContext
from jaxlint.source import flow
from jaxlint.source.file import SourceFile, last_name

PASS_IT = "pass it as an argument, and return its new value"
TEXTS: dict[EffectKind, tuple[str, str]] = {
    "random": (
        "this random value is drawn once, while tracing, and every {run} reuses it",
        "use `jax.random`, with a key that is passed in",
    ),
    "clock": (
        "the clock is read once, while tracing, and every {run} reuses that time",
        "read the clock outside the compiled code",
    ),
    "count": ("`{subject}` is updated once, while tracing, and not on each {run}", PASS_IT),
    "advance": (
        "`{subject}` gives its next item once, while tracing, and every {run} reuses it",
        "take the item outside the compiled code, and pass it in",
    ),
    "store": (
        "`{subject}` is given a tracer once, while tracing, and no value on each {run}",
        "return the value from the compiled code",
    ),
    "stale": (
        "`{subject}` changes, but the compiled code keeps the value that it was traced with",
        "pass it as an argument",
    ),
}
# To count traces, or to time one, is a use of this very behaviour.
ABOUT_TRACING = re.compile(r"trac(e|ing)|compil", re.IGNORECASE)
# Haiku builds a parameter's initialiser on every call, and uses it only in `init`.
INITIALISER = re.compile(r"\binit\w*=|initializers\.")
LOGGERS = frozenset("debug info log print warning write".split())
IMPURE = re.compile(
    r"(?P<clock>time\.(time|perf_counter|monotonic)(_ns)?)"
    r"|(?P<random>(numpy\.)?random\.(?!seed|default_rng|get_?state|set_?state)[a-z_]+)"
)


def check(context: Context) -> Iterator[Hazard]:
    record = context.graph.record
    effects = record.observed(SideEffect)
    if not effects:
        return
    counts = Runs(record).of_events
    # A leak that ends the run is reported as that.
    has_leak = any(error.kind == "leak" for error in record.observed(TracerError))
    # What a generator does to make its item is part of taking that item.
    takes = {(e.at.path, e.at.line) for e in effects if e.kind == "advance"}
    reported = set()
    for effect in effects:
        callers = {(frame.path, frame.line) for frame in record.sites[effect.site].frames[1:]}
        if effect.kind != "advance" and callers & takes:
            continue
        is_target = record.entries[effect.entry].evidence != "observed"
        runs = sum(counts[run] for run in effect.runs)
        repeats = effect.repeats != "call" or is_target or runs > 1
        if not (repeats or effect.kind == "stale") or (has_leak and effect.kind == "store"):
            continue
        group = effect.kind if effect.kind in ("random", "clock") else "state"
        key = (effect.at.path, effect.at.function, group)
        if key in reported or _is_meant(context, effect):
            continue
        reported.add(key)
        message, advice = TEXTS[effect.kind]
        message = message.format(subject=effect.subject, run=effect.repeats)
        call = record.sites[effect.site].frames[:1] if effect.kind == "stale" else ()
        yield Hazard(
            message,
            at=effect.at,
            witness=moment_of(record, effect),
            labels=tuple(Label(at, "this call does not see the change") for at in call),
            help=advice,
            at_any_size=message,
        )


def _is_meant(context: Context, effect: SideEffect) -> bool:
    sources, stack = context.sources, context.graph.site(effect.site).frames
    # To call a function or a loop just to look at its result is to experiment with it.
    is_direct = len(stack) == 1 + (effect.kind != "stale")
    is_one_off = effect.kind == "stale" or effect.repeats != "call"
    if is_direct and is_one_off and is_shown_by_notebook(sources, stack[-1]):
        return True
    source = sources[effect.at.path]
    line = source.lines[effect.at.line - 1].partition("#")[0]
    if effect.kind == "random":
        return bool(INITIALISER.search(line))
    if effect.kind == "clock" and _is_only_logged(source, source.expression_at(effect.at)):
        return True
    if effect.kind not in ("count", "clock") or not ABOUT_TRACING.search(line):
        return False
    # Unless the function goes on to compute with it.
    functions = source.definitions_around(effect.at.line)[-1:]
    sums = (node for function in functions for node in source.nodes_in(function, ast.BinOp))
    return all(effect.subject not in map(ast.unparse, (n.left, n.right)) for n in sums)


def _is_only_logged(source: SourceFile, node: ast.AST | None, depth: int = 3) -> bool:
    """Whether a value goes no further than a message, which then shows when tracing happens."""
    for outer in source.enclosing(node) if node and depth else ():
        if isinstance(outer, ast.Call) and (source.qualified_name(outer.func) or "")[:4] == "jax.":
            return False
        if isinstance(outer, ast.Expr):
            return isinstance(outer.value, ast.Call) and last_name(outer.value.func) in LOGGERS
        if isinstance(outer, ast.Assign) and isinstance(name := outer.targets[0], ast.Name):
            scope = flow.binding_scope(source, name) or source.tree
            is_local = not source.nodes_in(scope, ast.Global, ast.Nonlocal)
            reads = (n for n in source.nodes_in(scope, ast.Name) if isinstance(n.ctx, ast.Load))
            uses = [read for read in reads if read.id == name.id]
            return is_local and all(_is_only_logged(source, use, depth - 1) for use in uses)
        if isinstance(outer, ast.stmt | ast.Lambda):
            return False
    return False


def check_source(context: SourceContext) -> Iterator[Hazard]:
    def is_suspect(source: SourceFile) -> bool:
        packages = {name.partition(".")[0] for name in source.aliases.values()}
        return "time" in packages or (
            "random" in source.text and bool(packages & {"numpy", "random"})
        )

    if not any("jit" in source.text and is_suspect(source) for source in context.paths.files):
        return
    for jitted in jitted_functions(context.paths):
        source = jitted.source
        # What initialises may well run once.
        if not is_suspect(source) or "init" in getattr(jitted.function, "name", ""):
            continue
        for call in (node for node in jitted.sure_to_run() if isinstance(node, ast.Call)):
            name = source.qualified_name(call.func) or ""
            if name.endswith("random.seed"):
                break
            match = IMPURE.fullmatch(name)
            code = source.lines[call.lineno - 1].partition("#")[0]
            if match and not (
                match["clock"] and (ABOUT_TRACING.search(code) or _is_only_logged(source, call))
            ):
                message, advice = TEXTS["clock" if match["clock"] else "random"]
                yield Hazard(message.format(run="call"), at=source.frame_of(call), help=advice)
                break


RULE = Rule(
    name="trace-side-effect",
    summary="Random numbers, the clock or outside state are frozen when a function is traced",
    check=check,
    check_source=check_source,
    category="correctness",
    supersedes=("key-reuse",),
)
