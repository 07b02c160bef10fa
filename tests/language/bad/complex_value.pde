domain x in [-1, 1]
unknown u
equation u_xx = sqrt(-1)
equation u_xx = (-8)^(1/3)
equation u_xx = log(x)
equation u_xx = acos(2)
