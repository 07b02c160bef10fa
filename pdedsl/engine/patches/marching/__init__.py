"""Evolutions, marched through in windows of time."""
