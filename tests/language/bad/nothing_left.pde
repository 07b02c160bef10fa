domain x in [0, 1]
unknown u
equation u_xx = 1
boundary u = 0 on x = 0, x = 1
boundary u_x = 0 on rest
