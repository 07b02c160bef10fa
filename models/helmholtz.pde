# The Helmholtz equation with an oscillating source
domain   x in [-1, 1], y in [-1, 1]
unknown  u
exact    u = sin(pi*x)*sin(4*pi*y)
equation laplace(u) + u = (1 - 17*pi^2)*sin(pi*x)*sin(4*pi*y)
boundary u = 0
