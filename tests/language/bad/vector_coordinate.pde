domain x in [-1, 1]^10
unknown u
equation laplace(u) = x^2
equation laplace(u) = x[0]
equation laplace(u) = x[11]
equation laplace(u) = x11
equation u_x = 1
equation laplace(u) = sin(x)
equation laplace(u) = x
