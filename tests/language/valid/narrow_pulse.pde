domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_tt = u_xx
initial u = exp(-1e6*(x - 0.004)^2)
initial u_t = 0
boundary u = 0
