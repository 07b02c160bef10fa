domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = u_xx
initial u = 293.15
boundary u = 293.2 on x = 0
boundary dn(u) = 0 on x = 1
