domain x in [0, 1]
unknown u
exact u = sin(pi*x)
equation u - u_xx = manufactured
periodic x
