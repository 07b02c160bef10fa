"""The collocation loss: residual rows, their Jacobian, their scales and what they cost."""
