import ast
import re
from collections.abc import Iterator

from jaxlint.rule import Context, Exemption, Frame, Hazard, Label, Rule, SourceContext
from jaxlint.rule.record import MisuseKind, SideEffect, TracerError
from jaxlint.rule.syntax import Jitted, is_guarded, jitted_functions, last_name, narrowed

STATIC = "or make the argument that it comes from static"
TEXTS: dict[MisuseKind, tuple[str, str]] = {
    "branch": (
        "Python branches on a tracer",
        f"use `jnp.where`, `lax.cond` or `lax.while_loop`, {STATIC}",
    ),
    "conversion": ("a tracer is used as a Python value", f"keep it an array, {STATIC}"),
    "numpy": ("NumPy is given a tracer", "use `jax.numpy`, on arrays made by `jnp.asarray`"),
    "mask": (
        "a traced boolean mask would give a result of unknown size",
        "keep the shape, with `jnp.where(mask, x, 0)` or a reduction's `where=`",
    ),
    "size": (
        "a tracer is used as a size or as the bound of a slice",
        f"work it out from shapes, use `lax.dynamic_slice` for a fixed length, {STATIC}",
    ),
    "leak": (
        "a tracer escapes from its transformation and is used afterwards",
        "return the value from the transformed function",
    ),
    "closure": (
        "a Flax module from outside a transformation is changed inside it",
        "use Flax's own transformation, such as `nnx.jit` or `nn.scan`, and pass the module to it",
    ),
}
SUSPECT_WORDS = ("assert", "float", "if", "int", "range", "while")
# NumPy's other functions may hand the work to the array's own method.
NUMPY_CONVERTS = frozenset(
    "abs array asarray cos dot exp isnan log maximum minimum sin sqrt square tanh where".split()
)


def check(context: Context) -> Iterator[Hazard]:
    graph = context.graph
    for error in graph.record.observed(TracerError):
        frames = graph.stack(error.site)
        if not frames:
            continue
        place, labels = frames[0], []
        made = graph.stack(error.made_at)
        if error.kind == "leak" and (store := _store_behind(context, error, place, made)):
            place, labels = store, [Label(frames[0], "used here")]
        elif made and made[0].line != place.line and made[0].function == place.function:
            labels = [Label(made[0], f"{error.type}, traced")]
        message, advice = TEXTS[error.kind]
        message += f", which raises {error.exception}"
        yield Hazard(
            message,
            at=narrowed(context.sources, place) if error.kind == "branch" else place,
            witness=graph.moment(error),
            labels=tuple(labels),
            note=f"it is traced for {error.traced_for}" if error.traced_for else None,
            help=advice,
            at_any_size=message,
            facts={"kind": error.kind},
        )


def _store_behind(
    context: Context, error: TracerError, use: Frame, made: tuple[Frame, ...]
) -> Frame | None:
    """The statement that put a leaked tracer where `use` found it."""
    effects = context.graph.record.observed(SideEffect)
    stores = [e for e in effects if e.kind == "store" and e.entry <= error.entry]
    words = set(re.findall(r"\w+", context.sources[use.path].lines[use.line - 1]))
    named = [e for e in stores if re.findall(r"\w+", e.subject)[-1] in words]
    nearby = [e for e in stores if any(e.at.function == frame.function for frame in made)]
    return next((effect.at for effect in (*named, *nearby, *stores)), None)


def check_source(context: SourceContext) -> Iterator[Hazard | Exemption]:
    if not any("jit" in source.text for source in context.paths.files):
        return
    for jitted in jitted_functions(context.paths):
        nodes = jitted.sure_to_run() if jitted.traced and _is_suspect(jitted) else ()
        found = next(filter(None, (_misuse(jitted, node) for node in nodes)), None)
        if found and _is_expected_to_fail(jitted):
            yield Exemption(jitted.source.frame_of(found[1]), "a caller is ready for the error")
        elif found:
            message, advice = TEXTS[found[0]]
            yield Hazard(message, at=jitted.source.frame_of(found[1]), help=advice)


def _is_suspect(jitted: Jitted) -> bool:
    function = jitted.function
    text = "\n".join(jitted.source.lines[function.lineno - 1 : function.end_lineno])
    is_numpy = (
        name for name, module in jitted.source.aliases.items() if module.startswith("numpy")
    )
    return bool(re.search(rf"\b({'|'.join([*SUSPECT_WORDS, *is_numpy])})\b|\[.*[<>=]", text))


def _misuse(jitted: Jitted, node: ast.AST) -> tuple[MisuseKind, ast.AST] | None:
    if isinstance(node, ast.If | ast.IfExp | ast.While | ast.Assert):
        # A bare name may be None or a container, which have a truth value.
        is_computed = isinstance(node.test, ast.Compare | ast.Call)
        return ("branch", node.test) if is_computed and jitted.holds_tracer(node.test) else None
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Compare):
        is_read = last_name(node.value) != "at" and jitted.holds_tracer(node.value)
        return ("mask", node) if is_read and jitted.holds_tracer(node.slice) else None
    if isinstance(node, ast.Call) and node.args and jitted.holds_tracer(node.args[0]):
        module, _, name = (jitted.source.qualified_name(node.func) or "").rpartition(".")
        if module == "numpy" and name in NUMPY_CONVERTS:
            return "numpy", node
        if getattr(node.func, "id", None) in ("float", "int", "range"):
            return "conversion", node
    return None


def _is_expected_to_fail(jitted: Jitted) -> bool:
    """Whether the file has a `try`, or the like, round a call. That may well be a demonstration."""
    source = jitted.source
    calls = source.nodes(ast.Call) if re.search(r"except|raises|suppress", source.text) else []
    name = getattr(jitted.function, "name", "")
    names = {name} | {
        last_name(target)
        for assignment in source.nodes(ast.Assign)
        if any(n is jitted.function or last_name(n) == name for n in ast.walk(assignment.value))
        and any(last_name(n) == "jit" for n in ast.walk(assignment.value))
        for target in assignment.targets
    }
    return any(
        is_guarded(source, call)
        for call in calls
        if names & set(map(last_name, ast.walk(call))) - {None}
    )


RULE = Rule(
    name="tracer-misuse",
    summary="Python needs the value of a tracer, or a tracer is used after its trace has ended",
    check=check,
    check_source=check_source,
    category="correctness",
    severity="error",
)
