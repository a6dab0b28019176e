"""The right-hand side of a formula, expanded into fixed, offset, smooth and random terms."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

from boundreg import limits
from boundreg.design.expressions import ColumnExpression, parse_expression
from boundreg.design.functions import FACTOR_MAKERS
from boundreg.design.structures.registry import CALLS
from boundreg.design.tokens import OPENING, Token, tokenize
from boundreg.errors import InputError, whole_number
from boundreg.records import saved_as

# The expressions that are multiplied together. The intercept has none.
Term = tuple[ColumnExpression, ...]


@saved_as("smooth as written")
@dataclass(frozen=True)
class Smooth:
    # One for a curve, and two for a surface.
    variables: tuple[ColumnExpression, ...]
    knots: int | None
    by: ColumnExpression | None
    # A cycle without a period takes its length from the rows.
    cyclic: bool = False
    period: ColumnExpression | None = None


@saved_as("random term as written")
@dataclass(frozen=True, eq=False)  # Equal ones stay apart, so that a repeat can be refused.
class RandomTerm:
    terms: tuple[Term, ...]
    groupings: tuple[tuple[str, ...], ...]
    correlated: bool
    # The name of its structure, as in ar1(time | group); None for plain brackets.
    call: str | None = None


@dataclass(frozen=True)
class Offset:
    amount: ColumnExpression


@saved_as("right side")
@dataclass(frozen=True)
class RightSide:
    fixed: tuple[Term, ...]
    offsets: tuple[ColumnExpression, ...]
    smooths: tuple[Smooth, ...]
    random: tuple[RandomTerm, ...]
    # Terms that were subtracted although they were not there.
    idle_removals: tuple[str, ...]

    def expressions(self) -> Iterator[ColumnExpression]:
        yield from chain(*self.fixed, self.offsets)
        for smooth in self.smooths:
            yield from filter(None, (*smooth.variables, smooth.by))
        for random in self.random:
            yield from chain(*random.terms)

    def fixed_only(self) -> "RightSide":
        """An intercept and the ordinary terms, with a straight line in place of each smooth."""
        terms = [(), *self.fixed]
        for smooth in self.smooths:
            lines: list[Term] = [] if smooth.cyclic else [(x,) for x in smooth.variables]
            terms += lines
            terms += [(*line, smooth.by) for line in ((), *lines)] if smooth.by else []
        return RightSide(_by_degree(_distinct(terms)), (), (), (), ())

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple({name: None for part in self.expressions() for name, _ in part.uses})

    @property
    def grouping_columns(self) -> tuple[str, ...]:
        return tuple({name: None for term in self.random for name in chain(*term.groupings)})

    @property
    def plain_groupings(self) -> tuple[str, ...]:
        """The columns that make up a grouping by themselves, as in (x | column)."""
        plain = chain(*(term.groupings for term in self.random if term.call is None))
        return tuple(dict.fromkeys(names[0] for names in plain if len(names) == 1))


def term_label(term: Term) -> str:
    return ":".join(factor.label for factor in term) or "Intercept"


@lru_cache(maxsize=256)
def parse_right_side(text: str, others: tuple[str, ...] = ()) -> RightSide:
    """`others` are the columns that a '.' stands for."""
    parser = _Parser(text, others)
    parser.accept("~")
    products = parser.sum(intercept=True)
    parser.finish()
    alone = [product[0] for product in products if len(product) == 1]
    return RightSide(
        fixed=_by_degree(products),
        offsets=tuple(part.amount for part in alone if isinstance(part, Offset)),
        smooths=tuple(part for part in alone if isinstance(part, Smooth)),
        random=tuple(part for part in alone if isinstance(part, RandomTerm)),
        idle_removals=tuple(parser.idle_removals),
    )


_Part = ColumnExpression | Offset | Smooth | RandomTerm
_Product = tuple[_Part, ...]


def _is_fixed(product: _Product) -> bool:
    return all(isinstance(part, ColumnExpression) for part in product)


def _fixed(product: _Product) -> Term:
    return tuple(part for part in product if isinstance(part, ColumnExpression))


def _by_degree(products: Iterable[_Product]) -> tuple[Term, ...]:
    return tuple(sorted((_fixed(product) for product in products if _is_fixed(product)), key=len))


def _distinct(products: Iterable[_Product]) -> list[_Product]:
    """Without repeats: a:b is b:a."""
    first: dict[frozenset[_Part], _Product] = {}
    for product in products:
        first.setdefault(frozenset(product), product)
    _limit_terms(len(first))
    return list(first.values())


def _grouping(*parts: ast.expr) -> tuple[str, ...]:
    """The columns that define groups, which are factors anyway; "" for anything else."""
    names: list[str] = []
    for part in parts:
        match part:
            case ast.Call(ast.Name(function), [inner], []) if function in FACTOR_MAKERS:
                names += _grouping(inner)
            case ast.Call(ast.Name("interaction"), inners, []):
                names += _grouping(*inners)
            case _:
                names.append(ColumnExpression.of(part).column or "")
    return tuple(dict.fromkeys(names))


def _limit_terms(count: int) -> None:
    limits.enforce("terms in the formula", count, limits.DESIGN_COLUMNS, "Use fewer interactions.")


class _Parser:
    """Recursive descent. From the loosest binding: + and -; * and /; %in%; :; **."""

    def __init__(self, text: str, others: tuple[str, ...]) -> None:
        self.text = text
        self.others = others
        self.tokens = [*tokenize(text), Token("end", "", len(text), len(text), 0)]
        self.position = 0
        self.products_formed = 0
        self.idle_removals: list[str] = []

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def accept(self, *symbols: str) -> str | None:
        if self.next.text not in symbols:
            return None
        self.position += 1
        return self.tokens[self.position - 1].text

    def error(self, reason: str) -> InputError:
        return InputError(f"Cannot read {self.text!r} in the formula: {reason}.")

    def unexpected(self, wanted: str) -> InputError:
        found = "the end" if self.next.kind == "end" else repr(self.next.text)
        is_condition = self.next.text in ("<", "<=", ">", ">=", "==", "!=")
        remedy = ". Write a condition inside I(), as in I(x > 0)" * is_condition
        return self.error(f"expected {wanted} but found {found}{remedy}")

    def finish(self) -> None:
        if self.next.text in ("|", "||"):
            raise self.error("a '|' here belongs in brackets, as in (1 | group)")
        if self.next.kind != "end":
            raise self.unexpected("an operator such as '+'")

    def sum(self, *, intercept: bool) -> list[_Product]:
        """With `intercept`, the sum starts with one, which '+ 0' or '- 1' takes away."""
        total: dict[frozenset[_Part], _Product] = {frozenset(): ()} if intercept else {}
        sign = self.accept("+", "-") or "+"
        while sign:
            sign = (self.accept("-") if sign == "+" else None) or sign
            adding, operand = (sign == "-", [()]) if self.accept("0") else (sign == "+", None)
            for product in operand or self.product():
                if adding:
                    total.setdefault(frozenset(product), product)
                elif not product and not intercept:
                    raise self.error("remove the intercept outside the brackets")
                elif total.pop(frozenset(product), None) is None and product:
                    self.note_idle_removal(product)
            _limit_terms(len(total))
            sign = self.accept("+", "-") or ""
        return list(total.values())

    def note_idle_removal(self, product: _Product) -> None:
        if not _is_fixed(product):
            raise self.error("an offset, a smooth or a random effect cannot be subtracted")
        self.idle_removals.append(term_label(_fixed(product)))

    def product(self) -> list[_Product]:
        left = self.nested()
        while operator := self.accept("*", "/"):
            right = self.nested()
            if operator == "*":
                left = _distinct(left + right + self.cross(left, right))
            else:
                left = _distinct(left + self.cross([tuple(chain(*left))], right))
        return left

    def nested(self) -> list[_Product]:
        inner = self.interaction()
        while self.accept("%in%"):
            inner = self.cross(inner, [tuple(chain(*self.interaction()))])
        return inner

    def interaction(self) -> list[_Product]:
        left = self.power()
        while self.accept(":"):
            left = self.cross(left, self.power())
        return left

    def power(self) -> list[_Product]:
        start = self.next.start
        base = result = self.elementary()
        written = self.text[start : self.next.start].strip()
        if not self.accept("**", "^"):
            return base
        exponent = self.next.text
        if len(base) == 1:
            raise self.error(f"write a power of a number inside I(), as in I({written}**2)")
        if not (self.next.kind == "number" and exponent.isdigit() and float(exponent) > 0):
            raise self.unexpected("a positive whole power")
        self.position += 1
        for _ in range(int(min(float(exponent), len(base))) - 1):
            result = _distinct(result + self.cross(result, base))
        return result

    def cross(self, left: list[_Product], right: list[_Product]) -> list[_Product]:
        remedy = "Use fewer interactions."
        self.products_formed += len(left) * len(right)
        limits.enforce("products of terms", self.products_formed, limits.TERM_PRODUCTS, remedy)
        if not all(map(_is_fixed, left + right)):
            raise self.error(
                "offset(), s() and (... | group) can only be added to other terms. "
                "For a smooth that differs by group, write s(x, by=group)"
            )
        products = _distinct(tuple(dict.fromkeys(a + b)) for a in left for b in right)
        order = max(map(len, products), default=0)
        limits.enforce("variables in one interaction", order, limits.INTERACTION_ORDER, remedy)
        return products

    def elementary(self) -> list[_Product]:
        token = self.next
        if self.accept("1"):
            return [()]
        if self.accept("."):
            return [(ColumnExpression.of_column(column),) for column in self.others]
        if token.text == "(":
            return self.bracket()
        if token.text == "{":
            return [(parse_expression(self.take_brackets()[1:-1], self.text),)]
        if token.kind not in ("name", "quoted"):
            raise self.unexpected("a column or a function (arithmetic goes inside I())")
        self.position += 1
        if self.next.text != "(":
            return [(ColumnExpression.of_column(token.text.strip("`")),)]
        if token.text in CALLS:
            return [(self.structured_term(token.text),)]
        return [(self.call(parse_expression([token, *self.take_brackets()], self.text)),)]

    def closing_position(self) -> int:
        for position in range(self.position + 1, len(self.tokens) - 1):
            if self.tokens[position].depth == self.next.depth:
                if self.tokens[position].text == ")]}"[OPENING.index(self.next.text)]:
                    return position
                break
        raise self.error(f"a {self.next.text!r} is never closed")

    def take_brackets(self) -> list[Token]:
        start, self.position = self.position, self.closing_position() + 1
        return self.tokens[start : self.position]

    def bracket(self) -> list[_Product]:
        inside = self.tokens[self.position + 1 : self.closing_position()]
        depth = self.next.depth + 1
        is_random = any(token.text in ("|", "||") and token.depth == depth for token in inside)
        self.position += 1
        products = [(self.random_term(),)] if is_random else self.sum(intercept=False)
        if not self.accept(")"):
            raise self.unexpected("')'")
        return list(products)

    def random_term(self) -> RandomTerm:
        effects = self.sum(intercept=True)
        if not effects or not all(map(_is_fixed, effects)):
            raise self.error("a random effect needs 1 or ordinary terms before its '|'")
        if not (bar := self.accept("|", "||")):
            raise self.unexpected("'|'")
        return RandomTerm(_by_degree(effects), self.groupings(), correlated=bar == "|")

    def structured_term(self, call: str) -> RandomTerm:
        self.closing_position()
        self.position += 1
        # An intercept means nothing here, but glmmTMB's spelling removes it.
        terms = [] if self.next.text in (")", "|") else filter(None, self.sum(intercept=True))
        columns = [t[0].column if len(t) == 1 else None for t in map(_fixed, terms)]
        try:
            within = CALLS[call].read_call(columns)
        except ValueError as reason:
            raise self.error(str(reason)) from None
        groupings = self.groupings() if self.accept("|") else ((),)
        if not self.accept(")"):
            raise self.unexpected("'|' or ')'")
        return RandomTerm(((),), tuple((*own, *within) for own in groupings), False, call)

    def groupings(self) -> tuple[tuple[str, ...], ...]:
        groups = self.product()
        groupings = tuple(_grouping(*(part.tree for part in _fixed(group))) for group in groups)
        if not groupings or not all(grouping and all(grouping) for grouping in groupings):
            raise self.error("groups are named by columns, as in (1 | a), (1 | a:b) or (1 | a/b)")
        return groupings

    def call(self, expression: ColumnExpression) -> _Part:
        match expression.tree:
            case ast.Call(ast.Name("offset"), [amount], []):
                return Offset(ColumnExpression.of(amount))
            case ast.Call(ast.Name("s"), [_] | [_, _] as variables, options):
                return self.smooth(variables, {option.arg: option.value for option in options})
            case ast.Call(ast.Name("s")):
                raise self.error("s() takes one variable or two, as in s(x), s(x, k=20) or s(x, y)")
            case ast.Call(ast.Name("offset")):
                raise self.error("offset() takes one variable, as in offset(x)")
        return expression

    def smooth(self, trees: Sequence[ast.expr], options: dict[str | None, ast.expr]) -> Smooth:
        knots, by, period, basis = (options.pop(n, None) for n in ("k", "by", "period", "bs"))
        if options or (basis and ast.unparse(basis) != "'cc'"):
            raise self.error("s() takes k= and by= and, for a cycle, period= or bs='cc'")
        variables, cyclic = tuple(map(ColumnExpression.of, trees)), bool(period or basis)
        if len(set(variables)) < len(variables) or not all(x.uses for x in variables):
            raise self.error("each variable of s() must read a column of its own; set knots by k=")
        if cyclic and len(variables) > 1:
            raise self.error("a cyclic smooth takes one variable, as in s(hour, period=24)")
        count = None
        if knots is not None:
            given = knots.value if isinstance(knots, ast.Constant) else ast.unparse(knots)
            count = whole_number("k in s()", given, 3, limits.SPLINE_COLUMNS)
        multiplier, length = (ColumnExpression.of(tree) if tree else None for tree in (by, period))
        return Smooth(variables, count, multiplier, cyclic, length)
