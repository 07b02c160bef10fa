domain x in [0, 1], y in [0, 1]
unknown u
exact u = sin(pi*x)*sin(pi*y)
equation -laplace(u) = pi^2*sin(pi*x)*sin(pi*y)
boundary u = 0
