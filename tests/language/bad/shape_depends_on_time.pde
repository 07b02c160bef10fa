time t in [0, 1]
domain x in [0, 1 + t]
unknown u
equation u_t = u_xx
