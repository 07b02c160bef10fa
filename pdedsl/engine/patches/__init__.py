"""Least-squares collocation on patches: cut cells, adaptive refinement, continuation and time marching."""
