"""Locates narrow sources, coefficients and conditions by interval arithmetic."""
