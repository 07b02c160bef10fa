domain x in [0, 1]
time t in [0, 1]
unknown u
exact u = exp(-t)*cos(x)
equation u_t = u_xx
initial u = sin(x)
boundary dn(u) = 0
