"""A SIMD vector type for numba, so that kernels are vectorised by construction.

A `Lanes` value holds 64 bytes of floats, which LLVM splits over whatever registers the machine
has. It takes Python's operators, and a plain number beside it is broadcast to its precision, so one
kernel source serves float32 and float64. Nothing here reorders arithmetic.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.cgutils import get_or_insert_function
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BYTES = 64
_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
FITS_A_REGISTER = "+avx512f" in _FEATURES


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or VECTOR_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _shuffle(builder: Any, vector: Any, places: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(places)), places)
    return builder.shuffle_vector(vector, vector, mask)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), None)
    number = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * lanes.count)


def _float_lanes(kinds: Any) -> Lanes | None:
    floats = [kind for kind in kinds if isinstance(kind, Lanes) and kind.dtype != types.boolean]
    return floats[0] if floats else None


def _elementwise(function: Any, arity: int, emit: Any, compares: bool = False) -> Any:
    """Teach numba `function` on lanes; `emit` gets the IR builder and the broadcast operands."""

    def result_type(*kinds: Any) -> Lanes | None:
        lanes = _float_lanes(kinds)
        return Lanes(types.boolean, lanes.count) if lanes and compares else lanes

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _float_lanes(signature.args)
        assert lanes is not None
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

    # numba reads a typer's parameters, so each arity needs a function of its own.
    typers = [lambda a: result_type(a), lambda a, b: result_type(a, b)]
    typers.append(lambda a, b, c: result_type(a, b, c))
    type_callable(function)(lambda context: typers[arity - 1])
    lower_builtin(function, Lanes, *[types.Any] * (arity - 1))(lower)
    if arity > 1:
        lower_builtin(function, types.Number, Lanes, *[types.Any] * (arity - 2))(lower)
    return function


def _new(arity: int, emit: Callable[..., Any]) -> Any:
    def compiled_only(*operands: Any) -> Any:
        raise TypeError("Lanes exist only inside compiled kernels.")

    return _elementwise(compiled_only, arity, emit)


def _bits(vector: Any) -> int:
    return VECTOR_BYTES * 8 // vector.type.count


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        vector = operands[0].type
        kind = ir.FunctionType(vector, [vector] * len(operands))
        full_name = f"llvm.{name}.v{vector.count}f{_bits(operands[0])}"
        return builder.call(get_or_insert_function(builder.module, kind, full_name), operands)

    return emit


def _libm(name: str) -> Callable[..., Any]:
    """For the functions that LLVM has no vector form of."""

    def emit(builder: Any, vector: Any) -> Any:
        kind = ir.FunctionType(vector.type.element, [vector.type.element])
        function = get_or_insert_function(builder.module, kind, name + "f" * (_bits(vector) == 32))
        for place in map(ir.IntType(32), range(vector.type.count)):
            value = builder.call(function, [builder.extract_element(vector, place)])
            vector = builder.insert_element(vector, value, place)
        return vector

    return emit


def _comparison(function: Any, sign: str) -> None:
    _elementwise(function, 2, lambda builder, a, b: builder.fcmp_ordered(sign, a, b), compares=True)


def _shift_to_exponent(builder: Any, vector: Any) -> Any:
    count, mantissa = vector.type.count, {32: 23, 64: 52}[_bits(vector)]
    integers = ir.VectorType(ir.IntType(_bits(vector)), count)
    shifted = builder.shl(builder.bitcast(vector, integers), integers([mantissa] * count))
    return builder.bitcast(shifted, vector.type)


_elementwise(operator.add, 2, ir.IRBuilder.fadd)
_elementwise(operator.sub, 2, ir.IRBuilder.fsub)
_elementwise(operator.mul, 2, ir.IRBuilder.fmul)
_elementwise(operator.truediv, 2, ir.IRBuilder.fdiv)
_elementwise(operator.neg, 1, ir.IRBuilder.fneg)
_elementwise(abs, 1, _llvm("fabs"))
_comparison(operator.lt, "<")
_comparison(operator.le, "<=")
_comparison(operator.gt, ">")
_comparison(operator.eq, "==")

where = _new(3, ir.IRBuilder.select)
fma = _new(3, _llvm("fmuladd"))
nearest = _new(1, _llvm("rint"))
floor = _new(1, _llvm("floor"))
low_bits_as_exponent = _new(1, _shift_to_exponent)
sqrt = _new(1, _llvm("sqrt"))
# These call the C library once a lane.
exp, log, sin, cos = (_new(1, _llvm(name)) for name in ("exp", "log", "sin", "cos"))
power = _new(2, _llvm("pow"))
tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh = (
    _new(1, _libm(name))
    for name in ("tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh")
)


def _address(context: Any, builder: Any, array: Any, values: Any, lanes: Lanes) -> Any:
    start = context.make_array(array)(context, builder, values[0]).data
    vector = context.get_value_type(Lanes(array.dtype, lanes.count))
    return builder.bitcast(builder.gep(start, [values[1]]), vector.as_pointer())


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = signature.return_type
    loaded = builder.load(_address(context, builder, signature.args[0], values, lanes), align=4)
    return builder.fptrunc(loaded, context.get_value_type(lanes))


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """The lanes that start `offset` elements into the array's memory; bounds are not checked."""
    return Lanes(array.dtype)(array, types.intp), _emit_load


@intrinsic
def load_like(typing: Any, array: Any, offset: Any, like: Any) -> Any:
    """As `load`, but converted to the precision of the array `like`."""
    return Lanes(like.dtype)(array, types.intp, like), _emit_load


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write lanes, or a number broadcast over lanes, `offset` elements into the array's memory."""
    lanes = Lanes(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _spread(context, builder, values[2], value, lanes)
        builder.store(vector, _address(context, builder, array, values, lanes), align=4)

    return types.void(array, types.intp, value), emit


@intrinsic
def broadcast(typing: Any, number: Any, like: Any) -> Any:
    """The number in every lane, in the precision of the array `like`."""
    lanes = Lanes(like.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(context, builder, values[0], number, lanes)

    return lanes(number, like), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes, by halving."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            halves = [list(range(start, start + half)) for start in (0, half)]
            vector = builder.fadd(*(_shuffle(builder, vector, places) for places in halves))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), emit


@intrinsic
def lane_count(typing: Any, like: Any) -> Any:
    """The lanes to a vector in the precision of `like`, as a compile-time constant."""
    return types.intp(like), lambda *_: ir.IntType(types.intp.bitwidth)(Lanes(like.dtype).count)
