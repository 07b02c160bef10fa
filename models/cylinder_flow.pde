# Potential flow past a small cylinder in a long channel
let      hole = ball([4, 2], 0.4)
domain   (x, y) in box([0, 0], [12, 4]) - hole
unknown  u
exact    u = (x - 4)*(1 + 0.16/((x - 4)^2 + (y - 2)^2))
equation laplace(u) = 0
boundary dn(u) = 0 on hole
boundary u = (x - 4)*(1 + 0.16/((x - 4)^2 + (y - 2)^2)) on rest
