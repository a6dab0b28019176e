"""Warnings that several components give alike, as one."""

import re
from collections.abc import Collection, Iterable


def merged(messages: Iterable[str], components: Collection[str]) -> tuple[str, ...]:
    """Those that differ only in the component that they name first become one that names all."""
    names = "|".join(map(re.escape, components))
    mention = re.compile(rf"((?<=the )(?:{names})(?!\w)|'(?:{names})')")
    alike: dict[tuple[str, str], dict[str, None]] = {}
    for message in messages:
        before, name, after = [*mention.split(message, 1), "", ""][:3]
        alike.setdefault((before, after), {})[name] = None
    return tuple(f"{before}{_listed(*named)}{after}" for (before, after), named in alike.items())


def _listed(*names: str) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]
