"""SIMD vectors of float64 for kernels, with `+`, `-`, `*`, `/` and `abs`.

LLVM vectorises only innermost loops, and adds run-time checks that cost more than a short row does.
With these types a kernel keeps sums across rows in registers.
"""

import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from symarc.numeric.compiled.compiler import Intrinsic, compiled

type Vector = float  # for the type checker, it has the operators of one lane

LANE_COUNT = 4
WIDE_LANE_COUNT = 16  # four registers, whose independent sums hide the latency of an addition


class _VectorType(types.Type):
    def __init__(self, lane_count: int) -> None:
        self.llvm_type = ir.VectorType(ir.DoubleType(), lane_count)
        super().__init__(f"Vector{lane_count}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: models.DataModel, numba_type: _VectorType) -> None:
        super().__init__(manager, numba_type, numba_type.llvm_type)


def _define_operations(lane_count: int) -> tuple[Callable[..., Vector], Callable[..., Vector]]:
    vector = _VectorType(lane_count)

    @intrinsic
    def broadcast(_: object, value: types.Float) -> Intrinsic:
        def emit(_, builder, __, args):  # type: ignore[no-untyped-def]
            result = vector.llvm_type(None)
            for lane in range(lane_count):
                result = builder.insert_element(result, args[0], ir.IntType(32)(lane))
            return result

        return vector(types.float64), emit

    @intrinsic
    def load(_: object, row: types.CPointer, index: types.Integer) -> Intrinsic:
        return vector(row, types.int64), lambda _, builder, __, args: builder.load(
            _emit_address(builder, vector, *args), align=8
        )

    return broadcast, load


broadcast_vector, load_vector = _define_operations(LANE_COUNT)
broadcast_wide_vector, load_wide_vector = _define_operations(WIDE_LANE_COUNT)


@intrinsic
def store_vector(
    _: object, row: types.CPointer, index: types.Integer, vector: _VectorType
) -> Intrinsic:
    def emit(context, builder, _, args):  # type: ignore[no-untyped-def]
        builder.store(args[2], _emit_address(builder, vector, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(row, types.int64, vector), emit


@intrinsic
def select_larger(_: object, a: _VectorType, b: _VectorType) -> Intrinsic:
    """Return the larger entry in each lane, or that of `b` where either is NaN."""
    return a(a, b), lambda _, builder, __, args: builder.select(
        builder.fcmp_ordered(">", *args), *args
    )


@intrinsic
def get_pointer(_: object, array: types.Array) -> Intrinsic:
    """Return the address of a contiguous NumPy array, for the functions above."""
    return types.CPointer(array.dtype)(
        array
    ), lambda context, builder, __, args: context.make_array(array)(context, builder, args[0]).data


@compiled
def count_vectors(width: int) -> int:
    """Return the number of vectors that cover `width` entries."""
    return (width + LANE_COUNT - 1) >> 2


def _emit_address(
    builder: ir.IRBuilder, vector: _VectorType, row: ir.Value, index: ir.Value
) -> ir.Value:
    return builder.bitcast(builder.gep(row, [index]), vector.llvm_type.as_pointer())


def _emit_abs(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    signature, name = ir.FunctionType(x.type, [x.type]), f"llvm.fabs.v{x.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [x])


def _register_operator(operation: object, arity: int, emit: Callable[..., ir.Value]) -> None:
    @infer_global(operation)
    class OperatorTemplate(AbstractTemplate):
        def generic(self, args: tuple[types.Type, ...], _: object) -> object:
            is_vector = isinstance(args[0], _VectorType) and args == args[:1] * arity
            return args[0](*args) if is_vector else None

    lower_builtin(operation, *[_VectorType] * arity)(
        lambda _, builder, __, args: emit(builder, *args)
    )


_register_operator(operator.add, 2, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_register_operator(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_register_operator(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_register_operator(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_register_operator(abs, 1, _emit_abs)
