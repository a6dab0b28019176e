"""Vector loops for kernels, over runs of contiguous arrays.

Each array comes with the flat offset at which its run starts. `count` is rounded up to whole
vectors, so arrays must be padded to that.
"""

from collections.abc import Callable
from typing import Any

from numba import types

from boundreg.numerics.compile import intrinsic
from boundreg.numerics.lanes import Lanes, Variable, constant, each_vector, load, spread


def data_pointer(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    return context.make_array(kind)(context, builder, array).data


def _runs(context: Any, builder: Any, signature: Any, values: Any, arrays: int) -> list[Any]:
    """Pointers to the leading (array, offset) pairs."""
    return [
        builder.gep(data_pointer(context, builder, signature.args[i], values[i]), [values[i + 1]])
        for i in range(0, 2 * arrays, 2)
    ]


@intrinsic
def dot(_: Any, x: Any, x_at: Any, y: Any, y_at: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = _runs(context, builder, signature, values, 2)
        total = Variable(constant(builder, 0))
        with each_vector(builder, values[-1]) as at:
            total.set(total.get() + load(builder, left, at) * load(builder, right, at))
        return total.get().total()

    return types.float64(x, types.intp, y, types.intp, types.intp), build


def _scaled_update(update: Callable[[Lanes, Lanes], Lanes]) -> Any:
    @intrinsic
    def run(_: Any, out: Any, out_at: Any, x: Any, x_at: Any, scale: Any, count: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
            target, source = _runs(context, builder, signature, values, 2)
            factor = spread(builder, values[-2])
            with each_vector(builder, values[-1]) as at:
                scaled = factor * load(builder, source, at)
                update(load(builder, target, at), scaled).store(target, at)

        return types.void(out, types.intp, x, types.intp, types.float64, types.intp), build

    return run


set_scaled = _scaled_update(lambda _, scaled: scaled)
add_scaled = _scaled_update(lambda old, scaled: old + scaled)


@intrinsic
def multiply(_: Any, out: Any, out_at: Any, x: Any, x_at: Any, y: Any, y_at: Any, n: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, left, right = _runs(context, builder, signature, values, 3)
        with each_vector(builder, values[-1]) as at:
            (load(builder, left, at) * load(builder, right, at)).store(target, at)

    return types.void(out, types.intp, x, types.intp, y, types.intp, types.intp), build


@intrinsic
def fill(_: Any, out: Any, out_at: Any, value: Any, count: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (target,) = _runs(context, builder, signature, values, 1)
        with each_vector(builder, values[-1]) as at:
            spread(builder, values[-2]).store(target, at)

    return types.void(out, types.intp, types.float64, types.intp), build
