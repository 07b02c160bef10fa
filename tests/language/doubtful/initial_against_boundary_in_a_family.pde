domain    x in [0, 1]
time      t in [0, 1]
parameter mu in [1, 2], nu in [1, 2]
unknown   u
equation  u_t = u_xx
initial   u = mu*x
boundary  u = 0
