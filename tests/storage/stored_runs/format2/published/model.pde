time t in [0, 1]
parameter k in [1, 2]
unknown u
equation u_t = -k*u
initial u = 1
