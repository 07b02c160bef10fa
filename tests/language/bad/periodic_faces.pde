domain (x, y) in ball([0, 0], 1)
unknown u
equation laplace(u) = 0
periodic x
periodic u
