"""Compact letters: two means share a letter exactly where they are not shown to differ."""

from string import ascii_letters

import numpy as np

from boundreg.arrays import Flags, Floats


def compact_letters(means: Floats, differ: Flags) -> list[str]:
    """`differ` is symmetric. The highest mean has "a", and one that is NaN has no letter."""
    order = np.argsort(-means, kind="stable")[: np.count_nonzero(~np.isnan(means))]
    groups = _groups(~differ[np.ix_(order, order)])
    names = [_name(number) for number in range(len(groups))]
    separator, letters = " " if len(groups) > len(ascii_letters) else "", [""] * len(means)
    for place, mean in enumerate(order):
        letters[mean] = separator.join(n for n, g in zip(names, groups, strict=True) if g[place])
    return letters


def _groups(alike: Flags) -> list[Flags]:
    """Sets in which all are alike, such that every pair that is alike is in one of them."""
    groups, covered = [], np.zeros(alike.shape, np.int64)
    for first, second in np.argwhere(np.triu(alike)):
        if not covered[first, second]:
            group = alike[first] & alike[second]
            for member in range(len(alike)):
                if group[member]:
                    group &= alike[member]
            groups.append(group)
            covered += np.outer(group, group)
    needed = []
    for group in groups:
        if (covered[np.ix_(group, group)] > 1).all():
            covered -= np.outer(group, group)
        else:
            needed.append(group)
    return sorted(needed, key=lambda group: np.flatnonzero(group).tolist())


def _name(number: int) -> str:
    lap, place = divmod(number, len(ascii_letters))
    return f"{ascii_letters[place]}{lap or ''}"
