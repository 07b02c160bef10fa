domain x in [-1, 1]
time t in [0, 1]
unknown u
exact u = if(x < t/2, 1, 0)
equation u_t + u_x/2 = 0
initial u = if(x < 0, 1, 0)
boundary u = 1 on x = -1
