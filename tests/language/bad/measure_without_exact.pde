domain   x in [0, 1]
unknown  u
equation u_xx = 1
boundary u = 0
measure  mse on grid(9)
