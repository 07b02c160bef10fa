domain x in [0, 1], y in [0, 1]
unknown u
let hole = ball([0.5, 0.5], 0.1)
equation laplace(u) = 0
boundary u = 0 on x = 0.5
boundary u = 0 on hole
boundary u = 0 on x = 0 where y > 2
