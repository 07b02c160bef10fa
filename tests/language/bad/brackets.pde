domain x in [0, 1]
unknown u
equation u_xx = sin(x
equation u_xx = x)
equation u_xx = [x)
equation u_xx = |x
equation u_xx = x +
boundary u = 0
