domain x in [0, 1], y in [0, 1]
unknown u
equation laplace(u) = 0
constraint u = 0
constraint u = 0 at (2, 0)
constraint u = 0 at (0, 0, 0)
