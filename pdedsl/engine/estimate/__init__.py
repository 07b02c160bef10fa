"""The a-posteriori error estimate, the tests of well-posedness, and the status that follows from them."""
