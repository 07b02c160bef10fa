"""What validation points say about the weights in the loss: noise, stiffness and quadrature."""
