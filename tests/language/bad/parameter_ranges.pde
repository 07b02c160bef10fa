domain    x in [0, mu]
parameter mu in [2, 1], xi in ball([0, 0], 1)
parameter nu in [0, k]
unknown   u
infer     k = 1
equation  u_xx = mu*nu*k*xi1
