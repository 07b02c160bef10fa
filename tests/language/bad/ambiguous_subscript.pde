domain x in [0, 1], xx in [0, 1]
unknown u
equation u_xx = 0
