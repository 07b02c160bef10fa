domain x in [-6, 6]
time t in [1, 2]
unknown u
exact u = max(0, 1 - x^2/(12*t^(2/3)))/t^(1/3)
equation u_t = laplace(u^2)
initial u = max(0, 1 - x^2/12)
boundary u = 0
