domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = u_xx
initial u = 1e-9*x
periodic x
