domain x in [0, 1], y in [0, 1]
unknown u
equation laplace(u) = 0
boundary u = 0 on x = 0 or x = 1
boundary u = 0 on x < 0.5
boundary u = 0 where x = 0
boundary u = 0 on x + y = 1
boundary u = 0 where u > 0
