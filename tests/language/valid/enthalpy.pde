domain x in [0, 1]
time t in [0, 1]
unknown h, T
equation h_t + T_t = T_xx
equation h = T + T^3
initial T = sin(pi*x)
boundary T = 0
