# A clamped square plate: fourth order, with two conditions on each edge
domain   x in [0, 1], y in [0, 1]
unknown  w
exact    w = sin(pi*x)^2*sin(pi*y)^2*exp(x - y)
equation laplace(laplace(w)) = manufactured
boundary w = 0
boundary dn(w) = 0
