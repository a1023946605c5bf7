"""Eight doubles as one value in a kernel, so that a running sum can stay in vector registers.

The compiler's own vectoriser keeps sums in memory, which makes a Cholesky factor of 100 columns four times slower.
LLVM lowers these operations to whatever vectors the processor has. Nothing here checks a bound, and arrays must be
C-contiguous.
"""

# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators, disable-error-code="import-untyped,misc"

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _Lanes(types.Type):
    pass


_lanes = _Lanes("lanes")


@register_model(_Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager, kind):
        super().__init__(manager, kind, _VECTOR)


def _address(context, builder, signature, arguments):
    kind, (array, row, column) = signature.args[0], arguments[:3]
    first = cgutils.get_item_pointer(
        context, builder, kind, context.make_array(kind)(context, builder, array), [row, column]
    )
    return builder.bitcast(first, _VECTOR.as_pointer())


def _load(typer, matrix, row, column):
    """matrix[row, column : column + LANES]."""

    def emit(context, builder, signature, arguments):
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_VECTOR)

    return _lanes(matrix, types.intp, types.intp), emit


def _store(typer, matrix, row, column, value):
    """matrix[row, column : column + LANES] = value."""

    def emit(context, builder, signature, arguments):
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.void(matrix, types.intp, types.intp, _lanes), emit


def _zeros(typer):
    return _lanes(), lambda *_: _VECTOR([0.0] * LANES)


def _add_scaled(typer, total, factor, value):
    """total + factor * value, for a scalar factor."""

    def emit(context, builder, signature, arguments):
        index = ir.IntType(32)
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[1], index(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(index, LANES)([0] * LANES))
        return builder.fadd(arguments[0], builder.fmul(factors, arguments[2], flags=["contract"]), flags=["contract"])

    return _lanes(_lanes, types.float64, _lanes), emit


load: Any = intrinsic(_load)
store: Any = intrinsic(_store)
zeros: Any = intrinsic(_zeros)
add_scaled: Any = intrinsic(_add_scaled)
