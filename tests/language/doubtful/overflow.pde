domain x in [0, 1]
unknown u
exact u = (exp(1000*x) - 1)/(exp(1000) - 1)
equation u_xx = 1000*u_x
boundary u = exact
