const a = 0
domain x in [0, 1]
unknown u
equation u_xx = 1/0
equation u_xx = x/a
equation u_xx = log(a)
