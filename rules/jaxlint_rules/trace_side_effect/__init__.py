import ast
import re
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Hazard, Label, Rule, SourceContext
from jaxlint.rule.record import EffectKind, SideEffect, StaleValue, TracerError
from jaxlint.rule.syntax import SourceFile, jitted_functions, scopes, syntax_at

from .intent import exemption_in_source, exemption_of

PASS_IT = "keep it in a JAX array that is passed in, and return its new value"
# `eqx.filter_jit` would take a Python number to be static, and compile again for each.
IF_STALE: dict[StaleValue, str] = {
    "number": "pass it as an argument, made an array with `jnp.asarray`",
    "function": "make it inside the compiled function, from numbers that are passed in as arrays",
    "setting": "pass it as a static argument",
}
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
IMPURE = re.compile(
    r"(?P<clock>time\.(time|perf_counter|monotonic)(_ns)?)"
    r"|(?P<random>(numpy\.)?random\.(?!seed|default_rng|get_?state|set_?state)[a-z_]+)"
)


def check(context: Context) -> Iterator[Hazard | Exemption]:
    graph, record = context.graph, context.graph.record
    effects = record.observed(SideEffect)
    if not effects:
        return
    counts = graph.repeats()
    # A leak that ends the run is reported as that.
    has_leak = any(error.kind == "leak" for error in record.observed(TracerError))
    # What a generator does to make its item is part of taking that item.
    takes = {(e.at.path, e.at.line) for e in effects if e.kind == "advance"}
    reported = set()
    for effect in effects:
        callers = {(frame.path, frame.line) for frame in graph.stack(effect.site)[1:]}
        if effect.kind != "advance" and callers & takes:
            continue
        is_target = record.entries[effect.entry].evidence != "observed"
        runs = sum(counts[run] for run in effect.runs)
        repeats = effect.repeats != "call" or is_target or runs > 1
        if not (repeats or effect.kind == "stale") or (has_leak and effect.kind == "store"):
            continue
        group = effect.kind if effect.kind in ("random", "clock") else "state"
        source = context.sources[effect.at.path]
        node = syntax_at(context.sources, effect.at)
        key = (scopes.function_around(source, node) if node else effect.at, group)
        if key in reported:
            continue
        if reason := exemption_of(context, effect):
            yield Exemption(effect.at, reason)
            continue
        reported.add(key)
        message, advice = TEXTS[effect.kind]
        message = message.format(subject=effect.subject, run=effect.repeats)
        call = graph.stack(effect.site)[:1] if effect.kind == "stale" else ()
        yield Hazard(
            message,
            at=effect.at,
            witness=graph.moment(effect),
            labels=tuple(Label(at, "this call does not see the change") for at in call),
            help=IF_STALE.get(effect.holds, advice),
            at_any_size=message,
        )


def check_source(context: SourceContext) -> Iterator[Hazard | Exemption]:
    def is_suspect(source: SourceFile) -> bool:
        packages = {name.partition(".")[0] for name in source.aliases.values()}
        return "time" in packages or (
            "random" in source.text and bool(packages & {"numpy", "random"})
        )

    if not any("jit" in source.text for source in context.paths.files):
        return
    for jitted in jitted_functions(context.paths):
        source = jitted.source
        if not is_suspect(source):
            continue
        for call in (node for node in jitted.sure_to_run() if isinstance(node, ast.Call)):
            name = source.qualified_name(call.func) or ""
            if name.endswith("random.seed"):
                break
            if match := IMPURE.fullmatch(name):
                kind: EffectKind = "clock" if match["clock"] else "random"
                if reason := exemption_in_source(jitted, call, kind):
                    yield Exemption(source.frame_of(call), reason)
                    continue
                message, advice = TEXTS[kind]
                yield Hazard(message.format(run="call"), at=source.frame_of(call), help=advice)
                break


RULE = Rule(
    name="trace-side-effect",
    summary="Random numbers, the clock or outside state are frozen when a function is traced",
    check=check,
    check_source=check_source,
    category="correctness",
    supersedes=("input-sized-constant", "key-reuse"),
)
