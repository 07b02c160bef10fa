domain x in [0, 1], y in [0, 1]
unknown u
equation laplace(u) = 1
boundary u = 0 on x = 0, x = 1, y = 0
