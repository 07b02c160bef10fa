domain x in [0, 1]
unknown u
exact u = sin(x)
equation u_xx = 2*manufactured
equation u_xx = exact
