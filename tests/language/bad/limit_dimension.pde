domain x in [0, 1]^1001
unknown u
equation laplace(u) = 0
