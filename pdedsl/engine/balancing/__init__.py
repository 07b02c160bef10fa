"""What validation points say about the weights in the loss: noise, stiffness, causality and quadrature."""
