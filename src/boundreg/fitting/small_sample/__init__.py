"""Tests and intervals that hold in small samples, from the linear model that mimics a fit."""
