domain x in [-1, 1]
unknown u
exact u = abs(x)
equation u_xx = manufactured
