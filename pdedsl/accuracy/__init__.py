"""True errors, against an exact solution or a reference table. The engine never sees them."""
