domain x in [0, 1]
time t in [0, 1]
unknown u
equation i*u_t = u_xx
equation 1j*u_t = u_xx
