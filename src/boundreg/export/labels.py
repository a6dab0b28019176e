"""Coefficients, columns and levels under the names that a reader expects."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from boundreg.design.columns import plain_level

# A level runs to the bracket that ends its factor, so it may hold brackets and colons itself.
_LEVEL = re.compile(r"(?<=\S)\[(?:T\.)?(.*?)\](?=:|$)", re.S)
_AS_FACTOR = re.compile(r"(?:C|factor)\((`[^`]*`|[^(),]*)(?:,.*)?\)", re.S)


@dataclass(frozen=True)
class Wording:
    """`given` has the user's own words for columns, levels, terms and headings."""

    given: Mapping[Any, str]

    def word(self, value: Any) -> str:
        text = f"{value:.12g}" if isinstance(value, float) else str(value)
        return str(self.given.get(text, self.given.get(plain_level(value), text)))

    def term(self, name: str) -> str:
        """`C(arm)[T.pbs]:week` becomes "arm: pbs × week"."""
        if name in self.given:
            return self.word(name)
        parts = (
            self._variable(variable) + ("" if level is None else f": {self._level(level)}")
            for variable, level in factors_of(name)
        )
        return self.word(" × ".join(parts))

    def contrast(self, name: str) -> str:
        """`(b - a):(y - x)` becomes "(b - a) × (y - x)", with the user's words for its levels."""
        if name in self.given:
            return self.word(name)
        pieces = re.split(r"( - | / |\):\(|^\(|\)$)" if "):(" in name else "( - | / )", name)
        return "".join(") × (" if piece == "):(" else self.word(piece) for piece in pieces)

    def _level(self, name: str) -> str:
        """A smooth's column follows its level, as in `s(x):g[a][linear]`."""
        return ", ".join(map(self.word, name.split("][")))

    def _variable(self, name: str) -> str:
        match = _AS_FACTOR.fullmatch(name)
        return self.word((match[1] if match else name).replace("`", ""))


def factors_of(term: str) -> Iterator[tuple[str, str | None]]:
    """Each part of a product, with its level if it has one."""
    start = at = depth = 0
    quoted = False
    while at < len(term):
        outside = not depth and not quoted
        if outside and (level := _LEVEL.match(term, at)):
            yield term[start:at], level[1]
            start = at = level.end() + 1
            continue
        if outside and term[at] == ":" and term[at + 1 : at + 2] != " ":
            yield term[start:at], None
            start = at + 1
        quoted ^= term[at] == "`"
        depth += 0 if quoted else (term[at] == "(") - (term[at] == ")")
        at += 1
    if start < len(term):
        yield term[start:], None
