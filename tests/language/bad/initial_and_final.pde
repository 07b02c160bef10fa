domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = u_xx
initial u = sin(pi*x)
final u = 0
boundary u = 0
