domain x in [-20, 20]
time t in [0, 1]
unknown u
exact u = 2*sech(x - 4*t)^2
equation u_t + 6*u*u_x + u_xxx = 0
initial u = 2*sech(x)^2
boundary u = 0
boundary u_x = 0 on x = 20
