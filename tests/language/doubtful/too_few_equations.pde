domain x in [0, 1]
unknown u, v
equation u_xx = v
boundary u = 0
