domain x in [0, 1], y in [0, 1]
unknown u
equation laplace(u) = 0
u(0, y) = 1
boundary u(x, 1) = 2
equation u(x, y) = 0
