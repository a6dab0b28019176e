"""Eight floats that one instruction works on together.

Numba has no vector maths library, so its `log` and `exp` handle one number at a time. A Python
function of `Lanes` is traced once, inside a Numba intrinsic, and leaves vector code behind.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

WIDTH = 8
_DOUBLE = ir.DoubleType()
_INDEX = ir.IntType(32)
_FLOATS = ir.VectorType(_DOUBLE, WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)


def _arithmetic(instruction: str, *, swapped: bool = False) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        operands = (self.value, self.like(other).value)[:: -1 if swapped else 1]
        return self.new(getattr(self.builder, instruction)(*operands, flags=("contract",)))

    return method


def _comparison(symbol: str) -> Callable[..., "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        return self.new(self.builder.fcmp_ordered(symbol, self.value, self.like(other).value))

    return method


class Lanes:
    """A vector value in the code being built. Comparisons give masks, for `select`."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__ = _arithmetic("fsub")
    __rsub__ = _arithmetic("fsub", swapped=True)
    __truediv__ = _arithmetic("fdiv")
    __rtruediv__ = _arithmetic("fdiv", swapped=True)
    __gt__ = _comparison(">")
    __lt__ = _comparison("<")
    equals = _comparison("==")

    def new(self, value: Any) -> "Lanes":
        return Lanes(self.builder, value)

    def like(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else constant(self.builder, other)

    def select(self, if_true: "Lanes | float", if_false: "Lanes | float") -> "Lanes":
        choices = self.like(if_true).value, self.like(if_false).value
        return self.new(self.builder.select(self.value, *choices))

    def llvm(self, name: str) -> "Lanes":
        """Apply one of LLVM's own vector functions: sqrt, fabs, rint."""
        return self.new(self._call(f"llvm.{name}.v{WIDTH}f64", [self.value]))

    def libm(self, name: str) -> "Lanes":
        """Apply a function of the C maths library, one lane at a time."""
        result = self.value
        for lane in map(_INDEX, range(WIDTH)):
            scalar = self.builder.extract_element(self.value, lane)
            result = self.builder.insert_element(result, self._call(name, [scalar]), lane)
        return self.new(result)

    def bitwise(self, *steps: tuple[str, "Lanes | int"]) -> "Lanes":
        """Apply integer instructions, each with its other operand, to the bits of every lane."""
        bits = self.builder.bitcast(self.value, _BITS)
        for instruction, operand in steps:
            if isinstance(operand, Lanes):
                other = self.builder.bitcast(operand.value, _BITS)
            else:
                other = ir.Constant(_BITS, [operand] * WIDTH)
            bits = getattr(self.builder, instruction)(bits, other)
        return self.new(self.builder.bitcast(bits, _FLOATS))

    def total(self) -> Any:
        """The scalar sum of the lanes, in an order that is the same on every processor."""
        terms = [self.builder.extract_element(self.value, _INDEX(i)) for i in range(WIDTH)]
        while (half := len(terms) // 2) > 0:
            terms = list(map(self.builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    def store(self, pointer: Any, offset: Any) -> None:
        self.builder.store(self.value, _address(self.builder, pointer, offset), align=8)

    def _call(self, name: str, arguments: list[Any]) -> Any:
        kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.builder.call(function, arguments)


class Variable:
    """Lanes that a loop updates."""

    def __init__(self, start: Lanes) -> None:
        self._builder = start.builder
        self._slot = cgutils.alloca_once_value(start.builder, start.value)

    def get(self) -> Lanes:
        return Lanes(self._builder, self._builder.load(self._slot))

    def set(self, lanes: Lanes) -> None:
        self._builder.store(lanes.value, self._slot)


def constant(builder: Any, number: float) -> Lanes:
    return Lanes(builder, ir.Constant(_FLOATS, [float(number)] * WIDTH))


def spread(builder: Any, scalar: Any) -> Lanes:
    """A scalar of the running code, in every lane."""
    first = builder.insert_element(constant(builder, 0).value, scalar, _INDEX(0))
    everywhere = ir.Constant(ir.VectorType(_INDEX, WIDTH), None)
    return Lanes(builder, builder.shuffle_vector(first, first, everywhere))


def load(builder: Any, pointer: Any, offset: Any) -> Lanes:
    return Lanes(builder, builder.load(_address(builder, pointer, offset), align=8))


@contextmanager
def each_vector(builder: Any, count: Any) -> Iterator[Any]:
    """Loop over the offsets 0, WIDTH, ... below `count`."""
    with cgutils.for_range_slice(builder, count.type(0), count, count.type(WIDTH)) as (offset, _):
        yield offset


def repeat_while(builder: Any, step: Callable[[], Lanes]) -> None:
    """Run `step` until the mask that it returns is false in every lane."""
    body, done = builder.append_basic_block("repeat"), builder.append_basic_block("done")
    builder.branch(body)
    builder.position_at_end(body)
    builder.cbranch(_any(step()), body, done)
    builder.position_at_end(done)


def only_where(mask: Lanes, work: Callable[[], Lanes]) -> Lanes:
    """`work()` in the lanes of `mask`, and 0 in the others. It is skipped if there are none."""
    result = Variable(constant(mask.builder, 0))
    with mask.builder.if_then(_any(mask)):
        result.set(mask.select(work(), 0))
    return result.get()


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Constant term first. Estrin's scheme keeps the chain of dependent steps short."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + x * high for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _any(mask: Lanes) -> Any:
    bits = mask.builder.bitcast(mask.value, ir.IntType(WIDTH))
    return mask.builder.icmp_unsigned("!=", bits, bits.type(0))


def _address(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _FLOATS.as_pointer())
