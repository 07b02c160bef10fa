"""Comparisons of samplers: many solves, summed up in tables and plots."""
