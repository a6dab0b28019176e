"""Formula text as tokens, and its division into response, mean and dispersion."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from boundreg import limits
from boundreg.errors import InputError

OPENING, CLOSING = ("(", "[", "{"), (")", "]", "}")
# Words that mean something inside an expression, so that a column of that name needs backticks.
RESERVED = frozenset({"and", "or", "not", "in", "True", "False", "None", "TRUE", "FALSE"})

_NOT_ASCII = r"[^\x00-\x7f\s]"
_NAME = re.compile(rf"(?:[A-Za-z_]|{_NOT_ASCII})(?:[A-Za-z0-9_.]|{_NOT_ASCII})*")
_TOKEN = re.compile(
    r"(?P<quoted>`[^`]+`)"
    r"|(?P<package>(?:splines|stats|base)::)"
    r"""|(?P<text>"[^"]*"|'[^']*')"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    rf"|(?P<name>{_NAME.pattern})"
    r"|(?P<symbol>\*\*|//|\|\||&&|[<>=!]=|%in%|%%|%/%|\S)"
)


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int
    depth: int  # of the brackets around it; a bracket stands outside its own pair


def tokenize(text: str) -> list[Token]:
    """Any text of a sane size has tokens: faults of syntax are for the parsers to name."""
    remedy = "Compute long expressions as columns of the table."
    limits.enforce("characters in the formula", len(text), limits.FORMULA_CHARACTERS, remedy)
    tokens, depth = [], 0
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "package":  # as in R's splines::ns(x, 3)
            continue
        depth = max(depth - (match[0] in CLOSING), 0)
        tokens.append(Token(str(match.lastgroup), match[0], match.start(), match.end(), depth))
        depth += match[0] in OPENING
    deepest = max((token.depth for token in tokens), default=0)
    limits.enforce("nested brackets in the formula", deepest, limits.FORMULA_NESTING, remedy)
    return tokens


def spell(column: str) -> str:
    """A column's name as a formula has to write it."""
    return column if _NAME.fullmatch(column) and column not in RESERVED else f"`{column}`"


def backtick_hint(texts: Iterable[str], columns: Collection[str]) -> str:
    """A sentence on a column that the texts seem to name without the backticks that it needs."""
    bare = re.sub(r"`[^`]+`", " ", " ".join(texts))
    for column in sorted(columns, key=len, reverse=True):
        awkward = spell(column) != column and column.strip(" 01") and column in bare
        if awkward and re.search(rf"(?<!\w){re.escape(column)}(?!\w)", bare):
            return f" To use the column {column!r}, write it in backticks: {spell(column)}."
    return ""


def require_text(formula: object) -> str:
    if not isinstance(formula, str):
        raise InputError(f"A formula must be text, such as 'y ~ x', not {type(formula).__name__}.")
    return formula


def split_formula(formula: str, *, response: bool = True) -> tuple[str | None, str, str | None]:
    """The response, the mean's terms and the dispersion's, from 'y ~ a + (1 | g) | d'."""
    example = "'y ~ x'" if response else "'~ x'"
    *left, right = _split(require_text(formula), "~")
    if len(left) > 1 or (response and not (left and left[0])):
        raise InputError(f"The formula {formula!r} needs one '~' in it, as in {example}.")
    if not response and left and left[0]:
        raise InputError(f"The formula {formula!r} must have no left side here, as in {example}.")
    mean, *dispersion = _split(right, "|")
    if len(dispersion) > 1:
        raise InputError(
            f"The formula {formula!r} has more than one '|' outside brackets. Write "
            "'y ~ mean terms | dispersion terms', and give other components in submodels=."
        )
    if not all([mean, *dispersion]):
        raise InputError(f"A part of the formula {formula!r} is empty. Write 1 for a constant.")
    return left[0] if response else None, mean, dispersion[0] if dispersion else None


def _split(text: str, symbol: str) -> Sequence[str]:
    cuts = [token.start for token in tokenize(text) if token.text == symbol and not token.depth]
    return [text[a + 1 : b].strip() for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True)]
