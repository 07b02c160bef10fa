"""Optimisers and linear solvers. They see vectors and matrices, and know nothing of equations."""
