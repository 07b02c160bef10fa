domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t + u_x = 0
initial u = x
boundary u = 1 on x = 1
