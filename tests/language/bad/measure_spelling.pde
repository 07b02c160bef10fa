domain   x in [0, 1]
unknown  u
exact    u = x
equation u_xx = 0
boundary u = exact
measure  mse
measure  on grid(9)
measure  mean squared on grid(9)
measure  mse on 256
measure  mse on grid 256
measure  mse on mesh(9)
measure  MSE on grid(9)
measure  rmse on grid(9)
measure  relative on grid(nodes)
error    mse on grid(9)
