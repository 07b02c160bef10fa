domain x in [0, inf], y in [-∞, 0]
unknown u
equation laplace(u) = 0
