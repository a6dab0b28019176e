"""Response distributions. Each is a short list of weighted parts; the rest follows from that."""

from boundreg.families.base import Component, Family
from boundreg.families.law import Law, Part
from boundreg.families.registry import FAMILIES, find_family

__all__ = ["FAMILIES", "Component", "Family", "Law", "Part", "find_family"]
