"""Covariance structures: how the effects of a random term or a smooth vary together."""
