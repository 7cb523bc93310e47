"""Make the CPU's compiler need about the memory that a card's would."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections import defaultdict
from dataclasses import replace

import jax

from ...shared.record import Compiled, CompiledBuffer
from ..internals import xla
from .buffers import Assignment, Temporary
from .hlo import COLLECTIVES, Instruction, Module, arrays_in
from .requests import KERNEL, Request

# Passes that only the CPU has, and that would give a wrong idea of any other backend.
_DISABLED_PASSES = (
    # It drops a checkpoint's barrier early, and the recomputation is then undone.
    "cse_barrier_expander",
    # These hand whole subgraphs to a library, whose buffers XLA does not count.
    "dot-library-rewriter",
    "library-rewriter",
    # It widens the operands of a product from f16.
    "change-op-data-type",
    # It keeps a reduction from being fused with what it reduces.
    "tree_reduction_rewriter",
    # It transposes the operands of a convolution, which cuDNN reads in any order.
    "convolution-canonicalization",
)
OPTIONS = {
    "xla_disable_hlo_passes": ",".join(_DISABLED_PASSES),
    "xla_cpu_enable_concurrency_optimized_scheduler": False,
}

# A card's compiler keeps buffers for longer, so that collectives overlap with other work. On the
# sharded programs of the benchmark, that adds about this share to what no loop carries.
ROOM_FOR_OVERLAP = 0.15

_BFLOAT16 = re.compile(r"(?<=[<x ])bf16\b")
_COSTLY_UNARY = re.compile(r"stablehlo\.(exponential\w*|log|log_plus_one|logistic|tanh|r?sqrt)\b")
_COSTLY_BINARY = re.compile(r"stablehlo\.(divide|power)(?= [^:]*: tensor<(\d+x)*f\d)")
_TRIANGULAR_SOLVE = re.compile(r'"stablehlo.triangular_solve"\((.*?)\) <\{.*?\}> :')
_ONLY_MOVES = {"parameter", "bitcast", "convert", "copy", "reshape", "slice", "transpose"}
_NOT_REPEATED = {"dot", "dynamic-update-slice", "reduce", "reduce-window", "scatter"}
_REORDERS = {"concatenate", "copy", "dot", "gather", "pad", "reduce", "reverse", "transpose"}

# Three products, of which two are temporaries. The barrier is what a checkpoint becomes.
_KNOWN_PROGRAM = """module @known { func.func @main(%x: T) -> T {
  %same = stablehlo.optimization_barrier %x : T
  %first = stablehlo.dot %x, %x : (T, T) -> T
  %second = stablehlo.dot %same, %same : (T, T) -> T
  %both = stablehlo.dot %first, %second : (T, T) -> T
  return %both : T
} }""".replace("T", "tensor<64x64xf32>")
_MATRIX_BYTES = 4 * 64 * 64


def rewritten(text: str, devices: int) -> str:
    """The program is never run, so only its types and its dataflow have to stay as they are."""
    text = _BFLOAT16.sub("f16", text)  # The CPU computes bf16 as f32, but f16 as it is.
    # A card computes these again wherever they are used. The CPU does so only with cheap ones.
    text = _COSTLY_UNARY.sub("stablehlo.cosine", text)
    text = _COSTLY_BINARY.sub("stablehlo.maximum", text)
    # A card has libraries for these, and the CPU would spell them out at length.
    kernel = rf"stablehlo.custom_call @{KERNEL}(\1) {{api_version = 4 : i32}} :"
    return _TRIANGULAR_SOLVE.sub(kernel, text) if devices == 1 else text


def _take_out_copies(module: Module, assignment: Assignment) -> None:
    """Take out of the CPU's temporaries what a card does without."""
    operands: defaultdict[Instruction, list[Temporary]] = defaultdict(list)
    for temporary in assignment.temporaries:
        for reader in assignment.readers(temporary):
            operands[reader].append(temporary)
    made = [(t, assignment.maker(t)) for t in assignment.temporaries if len(t.values) == 1]
    made.sort(key=lambda pair: pair[0].first)
    for temporary, maker in made:
        readers = assignment.readers(temporary)
        if (
            maker
            and readers
            and _is_fused_on_card(module, temporary, maker, readers, operands[maker])
        ):
            for operand in operands[maker]:
                operand.last = max(operand.last, temporary.last)
            for reader in readers:
                operands[reader] = [*{*operands[reader], *operands[maker]} - {temporary}]
            temporary.last = -1
    for temporary, maker in made:
        # An element-wise operation writes over an operand that nothing else needs.
        if maker and maker.opcode == "fusion" and temporary.last >= 0:
            is_in_order = _REORDERS.isdisjoint(part.opcode for part in module.fused(maker))
            free = (o for o in operands[maker] if o.last == temporary.first)
            if is_in_order and (
                spare := next((o for o in free if o.nbytes == temporary.nbytes), None)
            ):
                spare.last -= 1


def _is_fused_on_card(
    module: Module,
    temporary: Temporary,
    maker: Instruction,
    readers: list[Instruction],
    operands: list[Temporary],
) -> bool:
    opcodes = {part.opcode for part in module.fused(maker)}
    kinds = {reader.opcode for reader in readers}
    if kinds == {"dot"}:  # A product reads its operands in any order and at any width.
        return opcodes <= _ONLY_MOVES
    is_cheap = maker.opcode == "fusion" and opcodes.isdisjoint(_NOT_REPEATED)
    kept_longer = sum(operand.nbytes for operand in operands if operand.last < temporary.last)
    return is_cheap and kinds == {"fusion"} and kept_longer < temporary.nbytes


def _keep_masks_instead(module: Module, assignment: Assignment) -> None:
    """Where an array is kept only to be compared later, as for a ReLU, a card keeps the answer."""
    for temporary in [t for t in assignment.temporaries if len(t.values) == 1 and t.last >= 0]:
        readers = {r: assignment.step_of(r) for r in assignment.readers(temporary)}
        names, needed = assignment.names(temporary), temporary.first
        for reader, step in readers.items():
            if not _only_compares(module, reader, names):
                needed = max(needed, step)
        maker = assignment.maker(temporary)
        if maker and maker.opcode == "convolution":  # cuDNN does the ReLU, and gives no mask.
            continue
        if needed < temporary.last == max(readers.values(), default=-1):
            mask = replace(
                temporary.values[0], type=re.sub(r"^\w+", "pred", temporary.values[0].type)
            )
            mask.nbytes = math.prod(arrays_in(mask.type)[0][1])
            assignment.temporaries.append(Temporary(needed, temporary.last, [mask]))
            temporary.last = needed


def _only_compares(module: Module, reader: Instruction, names: set[str]) -> bool:
    parts, carriers = module.fused(reader), set(names)
    for part in parts:
        read = [reader.operands[int(part.inside)]] if part.opcode == "parameter" else part.operands
        if part.opcode != "compare" and not carriers.isdisjoint(read):
            carriers.add(part.name)
    return parts[-1].name not in carriers


def correct(account: Compiled, module: Module, assignment: Assignment, text: str) -> None:
    """`text` is the program as it was before it was `rewritten`."""
    _keep_masks_instead(module, assignment)
    _take_out_copies(module, assignment)
    changes = [0] * (len(account.steps) + 1)
    kept = [temporary for temporary in assignment.temporaries if temporary.first <= temporary.last]
    for temporary in kept:
        changes[temporary.first] += temporary.nbytes
        changes[temporary.last + 1] -= temporary.nbytes
    totals = list(itertools.accumulate(changes))
    account.temporaries, peak = max(totals), totals.index(max(totals))
    dtypes = {"f16": "bf16"} if _BFLOAT16.search(text) else {}
    buffers = [replace(b, dtype=dtypes.get(b.dtype, b.dtype)) for b in assignment.buffers()]
    if any(instruction.opcode in COLLECTIVES for instruction in module.instructions.values()):
        passing = (t.nbytes for t in kept if t.first <= peak <= t.last and len(t.values) == 1)
        room = int(sum(passing) * ROOM_FOR_OVERLAP)
        buffers.append(CompiledBuffer(room, "", (), "", peak, peak))
        account.temporaries += room
    account.buffers = buffers


@functools.cache
def why_figures_are_wrong() -> str | None:
    """Compiles a program whose figures are known, before any others are believed."""
    request = Request(0, _KNOWN_PROGRAM, False, 1, False, [False], [False], {})
    executable = xla.compile_module(_KNOWN_PROGRAM, xla.cpus(1), request, OPTIONS)
    totals, compiler = (
        executable.get_compiled_memory_stats(),
        f"the compiler of JAX {jax.__version__}",
    )
    if xla.text_of(executable).count(" dot(") != 3:
        return f"{compiler} undoes checkpoints, or hides matrix products in a library"
    sizes = (totals.temp_size_in_bytes, totals.output_size_in_bytes)
    if [round(size / _MATRIX_BYTES) for size in sizes] != [2, 1]:
        return f"{compiler} gives wrong sizes for a program whose sizes are known"
    return None
