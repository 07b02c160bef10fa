domain x in [-1, 1]^10
unknown u
exact u = exp(-1e4*|x - 0.3|^2)
equation laplace(u) = 0
boundary u = 0
