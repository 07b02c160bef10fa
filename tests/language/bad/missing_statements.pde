unknown u
equation u_xx = x
