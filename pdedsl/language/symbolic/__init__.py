"""Algebra and calculus on expressions, and their values at probe points."""
