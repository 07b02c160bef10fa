domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_tt = u_xx
initial u = sin(pi*x)
boundary u = 0
