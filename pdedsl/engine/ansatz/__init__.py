"""Trial functions: what they all offer, and the neural network."""
