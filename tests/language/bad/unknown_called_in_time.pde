domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = u_xx
initial u(x, 0) = sin(x)
boundary u_x(1, t) = 0
