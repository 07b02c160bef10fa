const nu = 1e-4
domain x in [-1, 1]
time t in [0, 1]
unknown u
exact u = (1 - tanh((x - t/2)/(4*nu)))/2
equation u_t + u*u_x = nu*u_xx
initial u = 1/(1 + exp(x/(2*nu)))
boundary u = 1 on x = -1
boundary u = 0 on x = 1
