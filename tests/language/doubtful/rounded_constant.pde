domain x in [0, 1]
unknown u
exact u = sin(pi*x)
equation -u_xx = 9.87*sin(pi*x)
boundary u = 0
