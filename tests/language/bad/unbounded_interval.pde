domain x in [0, inf]
unknown u
equation u_xx = 0
