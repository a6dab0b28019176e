"""A model: what was asked for, the data that it applies to, and its log density."""
