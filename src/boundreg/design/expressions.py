"""The expressions in a formula, such as `log(x + 1)`, as checked syntax trees.

They are interpreted node by node and never executed, so a formula cannot run code.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from boundreg import limits
from boundreg.design.columns import LONG_INTEGER
from boundreg.design.functions import FACTOR_MAKERS, OPERATORS
from boundreg.design.tokens import RESERVED, Token, spell
from boundreg.errors import InputError

# R's spellings. As Python's own operators, ^ would be XOR and & would bind before a comparison.
_TRANSLATIONS = {
    "^": "**",
    "&": "and",
    "&&": "and",
    "|": "or",
    "||": "or",
    "!": "not",
    "~": "not",
    "%in%": "in",
    "%%": "%",
    "%/%": "//",
    "TRUE": "True",
    "FALSE": "False",
}
_SYMBOLS = {*"()[],+-*/%<>=", "**", "//", "<=", ">=", "==", "!=", *_TRANSLATIONS}
_STRUCTURE = (ast.Name, ast.Constant, ast.List, ast.Tuple, ast.Call, ast.keyword, ast.Load)
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.In, ast.NotIn, *OPERATORS)
NODES = _STRUCTURE + _OPERATIONS
_NAMED_NUMBERS = {"np.pi": 3.141592653589793, "np.e": 2.718281828459045}


@dataclass(frozen=True)
class ColumnExpression:
    """Equal to another if both read the same, spacing aside."""

    text: str
    tree: ast.expr = field(compare=False, repr=False)
    # Each column that it reads, and whether as labels: in C(), or compared with a label.
    uses: tuple[tuple[str, bool], ...] = field(compare=False, repr=False)

    @classmethod
    def of(cls, tree: ast.expr) -> "ColumnExpression":
        return cls(ast.unparse(tree), tree, tuple(_uses(tree)))

    @classmethod
    def of_column(cls, column: str) -> "ColumnExpression":
        return cls.of(ast.Name(spell(column)))

    @property
    def column(self) -> str | None:
        """The column's name, if the expression is nothing more."""
        return self.uses[0][0] if isinstance(self.tree, ast.Name) and self.uses else None

    @property
    def label(self) -> str:
        return self.column or self.text

    @property
    def function(self) -> str | None:
        return function_name(self.tree)


def function_name(node: ast.AST) -> str | None:
    return node.func.id if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) else None


def column_name(node: ast.Name) -> str:
    return node.id[1:-1] if node.id.startswith("`") else node.id


def named_number(node: ast.Name) -> float | None:
    return _NAMED_NUMBERS.get(node.id)


def parse_expression(tokens: Sequence[Token], source: str) -> ColumnExpression:
    """Parse a run of the tokens of `source`."""
    shown = source[tokens[0].start : tokens[-1].end] if tokens else source
    problem = InputError(
        f"Cannot read {shown!r} in the formula. An expression is made of columns, numbers, "
        "arithmetic, comparisons and functions such as log(x)."
    )
    if any(token.kind == "symbol" and token.text not in _SYMBOLS for token in tokens):
        raise problem
    names: dict[str, str] = {}
    try:
        tree = ast.parse(" ".join(_as_python(token, names) for token in tokens), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise problem from None
    remedy = "Compute it as a column of the table."
    limits.enforce("steps in one expression", _depth(tree), limits.EXPRESSION_DEPTH, remedy)
    if not all(map(_is_allowed, ast.walk(tree))):
        raise problem
    return ColumnExpression.of(_NameRestorer(names).visit(tree))


def _as_python(token: Token, names: dict[str, str]) -> str:
    """Names are swapped for placeholders, so that `class` and `Sepal.Length` are plain names."""
    if token.kind == "text":
        return repr(token.text[1:-1])
    if token.kind in ("name", "quoted") and token.text not in RESERVED:
        placeholder = f"_{len(names)}"
        names[placeholder] = spell(token.text.strip("`"))
        return placeholder
    return _TRANSLATIONS.get(token.text, token.text)


def _depth(tree: ast.AST) -> int:
    depth, layer = 0, [tree]
    while layer:
        depth, layer = depth + 1, [child for node in layer for child in ast.iter_child_nodes(node)]
    return depth


def _is_allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and all(option.arg for option in node.keywords)
    return isinstance(node, NODES)


class _NameRestorer(ast.NodeTransformer):
    def __init__(self, names: dict[str, str]) -> None:
        self.names = names

    def visit_Name(self, node: ast.Name) -> ast.Name:
        return ast.Name(self.names[node.id])

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        for option in node.keywords:
            option.arg = self.names[str(option.arg)]
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(column))], []):
                return ast.Name(spell(column))
        return node


def _uses(node: ast.AST, as_labels: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(node, ast.Name):
        if named_number(node) is None:
            yield column_name(node), as_labels
    elif isinstance(node, ast.Call) and function_name(node) in FACTOR_MAKERS:
        # The other arguments name contrasts and levels, not columns.
        for argument in node.args[:1]:
            yield from _uses(argument, as_labels=True)
    elif isinstance(node, ast.Call):
        for child in [*node.args, *node.keywords]:
            yield from _uses(child)
    else:
        with_label = isinstance(node, ast.Compare) and any(map(_holds_label, ast.walk(node)))
        for part in ast.iter_child_nodes(node):
            yield from _uses(part, with_label)


def _holds_label(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and is_label(node.value)


def is_label(constant: object) -> bool:
    """Text, or an integer that a float could not tell from its neighbours."""
    return abs(constant) >= LONG_INTEGER if type(constant) is int else isinstance(constant, str)
