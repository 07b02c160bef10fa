domain x in [0, 1]
time t in [0, 1]
unknown c, mu
equation c_t = mu_xx
equation mu = c^3 - c - 1e-3*c_xx
initial c = 0.1*cos(pi*x)
boundary [c_x, c_xxx] = 0
