domain   (x, y) in ball([0, 0], 1)
unknown  u
exact    u = x*y
equation laplace(u) = 0
boundary u = exact
measure  mse on grid(1)
measure  mse on grid(2.5)
measure  mse on grid(1e9)
measure  mse on grid(8, 8, 8)
measure  mse on grid(2)
measure  mse on grid(9) in [0, 1]*[0, 2]
measure  mse on grid(9) in [0, 1]
measure  mse on grid(9) in ball([0, 0], 0.5)
measure  mse on grid(9)
measure  mse on grid(9, 9) in [-1, 1]^2
