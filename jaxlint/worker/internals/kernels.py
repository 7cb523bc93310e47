"""Lower a kernel, or anything else that needs a real card, as just its operands and results."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from .. import patches
from ..compiler.requests import KERNEL, PARTITIONED_KERNEL
from ..patches import Function
from .access import private
from .jaxprs import sub_jaxprs

# Their bodies work in the card's shared memory, so this is all that they take.
PALLAS = ("pallas_call", "mpmd_map")
_FFI = 4
_PARTITIONED_BY_PYTHON = "CustomSPMDPartitioning"
_CONFIGURATION = ("backend_config", "mhlo.backend_config", "called_computations")


@contextlib.contextmanager
def lowered_as_kernels(is_initialiser: bool) -> Iterator[None]:
    with patches.undone_afterwards():
        if is_initialiser:
            patches.wrap(private("interpreters.mlir"), "lower_per_platform", _without_hashing)
        patches.wrap(private("interpreters.mlir"), "lower_per_platform", _or_as_kernel)
        yield


def _without_hashing(lower: Function) -> Function:
    """Random bits take most of the time to compile an initialiser, and are fused either way."""
    mixed = private("interpreters.mlir").lower_fun(
        lambda a, b, x, y: (x + y + a + b, (x ^ y) + a + b)
    )

    def lowered(context: Any, name: str, /, *rules_and_operands: Any, **params: Any) -> Any:
        if name == "threefry2x32":
            return mixed(context, *rules_and_operands[3:])
        return lower(context, name, *rules_and_operands, **params)

    return lowered


def _or_as_kernel(lower: Function) -> Function:
    def lowered(context: Any, name: str, /, *rules_and_operands: Any, **params: Any) -> Any:
        if name not in PALLAS:
            try:
                return lower(context, name, *rules_and_operands, **params)
            except Exception:
                # A whole function or loop is too much to leave out.
                if context.primitive is None or sub_jaxprs(context.primitive, params):
                    raise
        return _kernel(context, rules_and_operands[3:], params)

    return lowered


def _kernel(context: Any, operands: Any, params: dict[str, Any]) -> Any:
    mlir = private("interpreters.mlir")
    arrays = map(private("core").physical_aval, context.avals_out)
    types = [mlir.ir.RankedTensorType.get(a.shape, mlir.dtype_to_ir_type(a.dtype)) for a in arrays]
    skipped = getattr(params.get("grid_mapping"), "num_dynamic_grid_bounds", 0)
    aliases = {skipped + i: o for i, o in dict(params.get("input_output_aliases") or ()).items()}
    if context.tokens_out is None:
        context.set_tokens_out(context.tokens_in)
    call = mlir.custom_call(
        KERNEL,
        result_types=types,
        operands=operands,
        backend_config={},
        api_version=_FFI,
        has_side_effect=not types,
        operand_output_aliases=aliases,
    )
    return call.results


def detach_from_libraries(module: Any) -> None:
    """Turn each call of cuDNN, cuSOLVER, Python or an extension into a kernel."""
    ir = private("interpreters.mlir").ir

    def visit(operation: Any) -> Any:
        if operation.name == "stablehlo.custom_call":
            attributes = operation.attributes
            target = attributes["call_target_name"].value
            is_split = target == _PARTITIONED_BY_PYTHON or "sdy.sharding_rule" in attributes
            is_ffi = "api_version" in attributes and attributes["api_version"].value == _FFI
            is_ffi |= "mhlo.backend_config" in attributes
            # Those of XLA's own that state layouts do nothing else.
            is_ffi |= "operand_layouts" in attributes and target != "LayoutConstraint"
            if is_ffi or target.startswith((_PARTITIONED_BY_PYTHON, "__cudnn$", "xla_python_")):
                for name in _CONFIGURATION:
                    if name in attributes:
                        del attributes[name]
                name = PARTITIONED_KERNEL if is_split else KERNEL
                attributes["call_target_name"] = ir.StringAttr.get(name)
                attributes["api_version"] = private("interpreters.mlir").i32_attr(_FFI)
        return ir.WalkResult.ADVANCE

    with module.context:
        module.operation.walk(visit)
