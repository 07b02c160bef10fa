domain (x, y, z) in ball([0, 0], 1)*[0, 5]
unknown u
equation laplace(u) = -1
boundary u = sqrt(1 - x^2 - y^2) on z = 0
boundary dn(u) = 0 on z = 5
boundary u = 0 on rest
