const eps = 1e-6
domain x in [0, 1]
unknown u
exact u = x - exp((x - 1)/eps)
equation -eps*u_xx + u_x = 1
boundary u = 0
