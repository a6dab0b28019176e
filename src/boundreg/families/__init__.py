"""Response distributions. Each is a short list of weighted parts; the rest follows from that."""

from boundreg.families.base import Component, Family
from boundreg.families.distribution import Distribution, Part
from boundreg.families.registry import FAMILIES, find_family

__all__ = ["FAMILIES", "Component", "Distribution", "Family", "Part", "find_family"]
