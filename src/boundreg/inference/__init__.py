"""Optimisers and samplers: functions of arrays and a log density, and nothing else."""
