domain (x, y) in ball([0, 0], 1) - ball([0, 0], 2)
unknown u
equation laplace(u) = 0
