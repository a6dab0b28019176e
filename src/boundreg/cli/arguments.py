"""From the text of flags to the library's arguments."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import boundreg as br
from boundreg.errors import InputError, one_of

if TYPE_CHECKING:
    import pandas as pd

    from boundreg.priors import Prior

_READING = ("separator", "decimal", "header_row", "sheet", "encoding")
_AS_GIVEN = (
    *("family", "trials", "bounds", "squeeze", "method", "sampler", "chains", "draws", "seed"),
    *("frequency_weights", "sampling_weights", "covariance", "cluster", "tuning", "progress"),
    *("resolution", "integration", "p_values", "weights"),
)


def given(flags: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """Those of these flags that have a value."""
    return {name: flags[name] for name in names if flags[name] is not None}


def reading_arguments(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `read_table`, from a command's flags."""
    return {name: flags[name] for name in _READING}


def model_arguments(flags: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `fit`, from those of them that a command has as flags."""
    return {name: flags[name] for name in _AS_GIVEN if name in flags} | {
        "submodels": _by_component("--submodel", flags["submodels"], None),
        "links": _by_component("--link", flags["links"], "mean"),
        "priors": _priors(flags["priors"] or []),
    }


def table_and_arguments(flags: Mapping[str, Any]) -> tuple[pd.DataFrame, dict[str, Any]]:
    """What `fit` takes beside the formula, with every file read."""
    arguments = model_arguments(flags)
    data = br.read_table(flags["file"], **reading_arguments(flags))
    # A matrix's header is stated, as levels that are numbers would make it look like data.
    reading = given(flags, "separator", "decimal", "encoding")
    for name, path in related_files(flags).items():
        arguments.setdefault("related", {})[name] = br.read_table(path, header_row=1, **reading)
    return data, arguments | {"trials": trials_in(data, flags["trials"])}


def related_files(flags: Mapping[str, Any]) -> dict[str, Path]:
    named = named_values("--related", flags["related"], "species=phylogeny.csv")
    return {name: Path(path) for name, path in named.items()}


def trials_in(data: pd.DataFrame, text: str | None) -> str | int | None:
    """`--trials 20` is a number, unless a column has that name."""
    is_number = text is not None and text.isdecimal() and text not in data.columns
    return int(str(text)) if is_number else text


def term_name(text: str) -> str | tuple[str, str]:
    """`dispersion:x` names a component's term. Anything else, such as `a:b`, stays as it is."""
    from boundreg.families import FAMILIES

    component, _, term = (part.strip() for part in text.partition(":"))
    is_pair = term and any(component in family.names for family in FAMILIES.values())
    return (component, term) if is_pair else text.strip()


def named_values(flag: str, entries: list[str] | None, example: str) -> dict[str, str]:
    """From entries such as `example`, split at the first equals sign."""
    pairs = [entry.partition("=") for entry in entries or []]
    for name, sign, value in pairs:
        if not (name and value):
            raise InputError(f"Write {flag} like {example}, not {name + sign + value!r}.")
    return _once_each(flag, [(name.strip(), value.strip()) for name, _, value in pairs])


def variables(entries: list[str] | None) -> dict[str, list[str] | None]:
    """`trt` stands for all of its levels, and `dose=1,10` for some values."""
    pairs = (entry.partition("=") for entry in entries or [])
    return _once_each("--of", [(n.strip(), _items(v) if sign else None) for n, sign, v in pairs])


def numbers(flag: str, text: str) -> list[float]:
    """`5, 25, 50` or `-1, 1/2, 1/2`."""
    try:
        return [float(Fraction(item)) for item in _items(text)]
    except (ValueError, ArithmeticError):
        raise InputError(
            f"{flag} takes numbers with commas between them, as in 0.5,1/3,2, not {text!r}."
        ) from None


def contrasts(entries: list[str] | None) -> Any:
    """A kind such as `pairwise`, or named weights: `linear: -1, 0, 1` or `a or b: a=1/2, ...`."""
    if not entries:
        return None
    if len(entries) == 1 and entries[0].isidentifier():
        return entries[0]
    pairs = []
    for entry in entries:
        name, colon, text = entry.partition(":")
        if not colon:
            raise InputError(
                f"Cannot read the contrast {entry!r}. Give pairwise or reference alone, or a name "
                "and weights, as in 'drugs: a=1/2, b=1/2, control=-1'."
            )
        weights: Any
        if "=" in text:
            by_level = named_values("--contrast", _items(text), "'name: a=1, b=-1'")
            weights = {level: numbers("--contrast", w)[0] for level, w in by_level.items()}
        else:
            weights = numbers("--contrast", text)
        pairs.append((name.strip(), weights))
    return _once_each("--contrast", pairs)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def _by_component(flag: str, entries: list[str] | None, default: str | None) -> dict[str, str]:
    pairs = []
    for entry in entries or []:
        if match := re.fullmatch(r"\s*(\w+)\s*[=~](.*)", entry, re.S):
            pairs.append((match[1], match[2].strip()))
        elif default is not None:
            pairs.append((default, entry))
        else:
            raise InputError(f"{flag} takes a component and its terms, as in zero=x: {entry!r}.")
    return _once_each(flag, pairs)


def _once_each(flag: str, pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    found = {}
    for name, value in pairs:
        if name in found:
            raise InputError(f"{flag} is given twice for {name!r}. Give it once.")
        found[name] = value
    return found


def _priors(entries: list[str]) -> Any:
    pairs = [_named_prior(entry) for entry in entries]
    if len(pairs) == 1 and pairs[0][0] is None:
        return pairs[0][1]
    if any(name is None and not isinstance(prior, str) for name, prior in pairs):
        raise InputError("Among several priors, say what each is for: --prior 'mean=Normal(0, 2)'.")
    named = [("others" if name is None else term_name(name), prior) for name, prior in pairs]
    return _once_each("--prior", named) or None


def _named_prior(entry: str) -> tuple[str | None, str | Prior]:
    # Terms and priors have keywords, as in bs(x, df=4), so only a sign outside brackets splits.
    depth, name, text = 0, None, entry.strip()
    for at, character in enumerate(entry):
        depth += (character in "([") - (character in ")]")
        if character == "=" and depth == 0:
            name, text = entry[:at], entry[at + 1 :].strip()
    if text.isidentifier():
        return name, text
    try:
        return name, _prior(ast.parse(text, mode="eval").body)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError, OverflowError):
        raise InputError(
            f"Cannot read the prior {entry!r}. Write it like 'x=StudentT(3, 0, 2.5)'."
        ) from None


def _prior(node: ast.expr) -> Any:
    """A prior, or a number among its arguments. The text is never run."""
    from boundreg.priors import Prior

    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return float(ast.literal_eval(node))
    kinds = {kind.__name__: kind for kind in Prior.__subclasses__()}
    keywords = {str(keyword.arg): _prior(keyword.value) for keyword in node.keywords}
    return kinds[one_of("prior", node.func.id, kinds)](*map(_prior, node.args), **keywords)
