import ast
from collections.abc import Iterator

from jaxlint.edits import Edit, Fix, Subject, risk_if, scopes
from jaxlint.edits.compiling import policy_option
from jaxlint.edits.proofs import purity
from jaxlint.rule.syntax import SourceFile, last_name

SAVES = "stacked residuals"
RENAMES = "Flax may give the module's parameters another name, and so other initial values"
REPEATS = "the backward pass runs the body again, with any callbacks in it"
TRACES = "arguments that the loop passes whole to each step become tracers"
NESTED = "the loop's bounds must be Python integers, and its effects are repeated twice more"

# Each loop: the position and keyword of its body, and the checkpoint that understands that body.
LOOPS = {
    "jax.lax.scan": (0, "f", "jax.checkpoint"),
    "jax.lax.map": (0, "f", "jax.checkpoint"),
    "jax.lax.fori_loop": (2, "body_fun", "jax.checkpoint"),
    "equinox.internal.scan": (0, "f", "equinox.filter_checkpoint"),
    "flax.linen.scan": (0, "target", "flax.linen.remat"),
    "flax.linen.RNN": (0, "cell", "flax.linen.remat"),
    "flax.nnx.scan": (0, "f", "flax.nnx.remat"),
    "haiku.scan": (0, "f", "haiku.remat"),
    "haiku.map": (0, "f", "haiku.remat"),
    "haiku.fori_loop": (2, "body_fun", "haiku.remat"),
    "haiku.dynamic_unroll": (0, "core", "haiku.remat"),
}

# They work out the chunks as they run, since the length that was traced is only one example.
CHUNKED = {
    "jax.lax.scan": '''\
def {name}(f, init, xs=None, length=None, reverse=False, unroll=1):
    """A scan whose backward pass keeps about 2 * sqrt(length) carries, not all of them."""
    length = len({leaves}(xs)[0]) if length is None else length
    size = max(1, int(length**0.5))
    count, rest = divmod(length, size)
    order = slice(None, None, -1 if reverse else 1)

    def steps(carry, xs, length=size):
        return {scan}({checkpoint}(f), carry, xs, length, unroll=unroll)

    chunks = {map}(lambda x: x[order][rest:].reshape(count, size, *x.shape[1:]), xs)
    if rest:
        init, first = steps(init, {map}(lambda x: x[order][:rest], xs), rest)
    carry, ys = {scan}({checkpoint}(steps), init, chunks, count)
    ys = {map}(lambda y: y.reshape(count * size, *y.shape[2:]), ys)
    if rest:
        ys = {map}(lambda *parts: {concatenate}(parts, 0), first, ys)
    return carry, {map}(lambda y: y[order], ys)
''',
    "jax.lax.fori_loop": '''\
def {name}(lower, upper, body_fun, init_val, unroll=None):
    """A fori_loop whose backward pass keeps about 2 * sqrt(length) values, not all of them."""
    length = max(0, upper - lower)
    size = max(1, int(length**0.5))
    count, rest = divmod(length, size)

    def steps(start, length, value):
        step = {checkpoint}(lambda i, value: body_fun(start + i, value))
        return {fori_loop}(0, length, step, value, unroll=unroll)

    chunk = {checkpoint}(lambda i, value: steps(lower + rest + i * size, size, value))
    return {fori_loop}(0, count, chunk, steps(lower, rest, init_val))
''',
}
_USED_BY_CHUNKED = {
    "checkpoint": "jax.checkpoint",
    "concatenate": "jax.lax.concatenate",
    "fori_loop": "jax.lax.fori_loop",
    "leaves": "jax.tree.leaves",
    "map": "jax.tree.map",
    "scan": "jax.lax.scan",
}


def propose(subject: Subject) -> Iterator[Fix]:
    call = subject.call
    if call is None:
        return
    # A framework's loop is made in one place and called in another.
    made = subject.definition_of(call.func) or call.func
    if isinstance(made, ast.FunctionDef):
        yield from _under_the_decorator(subject, made)
        return
    loop: ast.AST = call if subject.source.qualified_name(call.func) in LOOPS else made
    while isinstance(loop, ast.Call) and subject.source.qualified_name(loop.func) not in LOOPS:
        loop = subject.value_of(loop.func)
    if isinstance(loop, ast.Call):
        # Chunks may save more, but the smaller edit is the better one if it is enough.
        yield from _checkpoint_the_body(subject, loop)
        yield from _in_chunks(subject.source, loop)


def _checkpoint_the_body(subject: Subject, loop: ast.Call) -> Iterator[Fix]:
    source = subject.source
    position, keyword, checkpoint = LOOPS[source.qualified_name(loop.func) or ""]
    by_keyword = (k.value for k in loop.keywords if k.arg == keyword)
    body = loop.args[position] if position < len(loop.args) else next(by_keyword, None)
    if body is None or isinstance(body, ast.Starred):
        return
    callee = subject.resolve(body)
    if callee and "checkpoint" in callee.kinds:
        return
    if checkpoint == "jax.checkpoint" and "equinox" in source.aliases.values():
        checkpoint = "equinox.filter_checkpoint"
    is_function = isinstance(subject.value_of(body), ast.FunctionDef | ast.Lambda)
    if checkpoint == "flax.linen.remat" and not is_function:
        modules = _named_modules(subject, loop) if keyword == "target" else []
        risk = _risk(subject, loop, body, *modules) if modules else RENAMES
    else:
        risk = _risk(subject, loop, body)
    if keyword == "cell":  # An instance, and it is the class that can be wrapped.
        cell = subject.definition_of(body) or body
        if not isinstance(cell, ast.Call):
            return
        body = cell.func
    edit = Edit(source)
    edit.wrap(body, checkpoint, *policy_option(edit, subject.facts.get("policy"), body))
    name = last_name(body)
    yield Fix(f"checkpoint `{name}`" if name else "checkpoint the loop's body", edit, risk, SAVES)


def _risk(subject: Subject, loop: ast.expr, body: ast.AST, *modules: ast.expr) -> str | None:
    axes = [k.value for k in getattr(loop, "keywords", ()) if k.arg in ("in_axes", None)]
    parts = (part for value in axes for part in getattr(value, "elts", [value]))
    if not all(type(getattr(p, "value", p)) is int or last_name(p) == "Carry" for p in parts):
        return TRACES
    if isinstance(loop, ast.Call) and not purity.is_library(subject.program, loop.func):
        return f"`{ast.unparse(loop.func)}` is not known to be the library's in every run"
    return risk_if(purity.doubt_about_function(subject.program, body, *modules), REPEATS)


def _named_modules(subject: Subject, loop: ast.Call) -> list[ast.expr]:
    """The calls that make modules of a scanned class, if each gives its module a name.

    Flax names any other after its class, and a checkpoint changes that.
    """
    source = subject.source
    uses: list[ast.expr] = [loop]
    match source.parents[loop]:
        case ast.Assign(targets=[ast.Name() as name]) if subject.program.is_private(name.id, name):
            uses = list(scopes.uses(source, name.id, name))
    calls = list(filter(None, map(source.call_of, uses)))
    names = (k.value for call in calls for k in call.keywords if k.arg == "name")
    texts = [
        n
        for n in names
        if isinstance(n, ast.JoinedStr) or isinstance(getattr(n, "value", None), str)
    ]
    return list(calls) if len(texts) == len(uses) else []


def _under_the_decorator(subject: Subject, body: ast.FunctionDef) -> Iterator[Fix]:
    for position, decorator in enumerate(body.decorator_list):
        for name in map(subject.source.qualified_name, ast.walk(decorator)):
            if name in LOOPS:
                edit = Edit(subject.source)
                policy = policy_option(edit, subject.facts.get("policy"), body)
                edit.decorate(body, LOOPS[name][2], *policy, position=position + 1)
                yield Fix(f"checkpoint `{body.name}`", edit, _risk(subject, decorator, body), SAVES)


def _in_chunks(source: SourceFile, loop: ast.Call) -> Iterator[Fix]:
    function = source.qualified_name(loop.func) or ""
    if function not in CHUNKED:
        return
    edit, template = Edit(source), CHUNKED[function]
    top = scopes.statement_in(source, source.tree, loop)
    earlier = source.tree.body[: source.tree.body.index(top) + 1]
    written = (s for s in earlier if isinstance(s, ast.FunctionDef) and ast.get_docstring(s))
    existing = next((s for s in written if f'"{ast.get_docstring(s)}"' in template), None)
    if existing is top:
        return
    name = existing.name if existing else edit.fresh_name(f"chunked_{function.rpartition('.')[2]}")
    if not existing:
        needed = {key: name for key, name in _USED_BY_CHUNKED.items() if f"{{{key}}}" in template}
        spelled = {key: edit.name(qualified, top) for key, qualified in needed.items()}
        edit.insert_before(top, template.format(name=name, **spelled))
    edit.replace(loop.func, name)
    yield Fix(f"run the loop in checkpointed chunks, through `{name}`", edit, NESTED, SAVES)
