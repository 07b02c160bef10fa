domain x in [0, 1], y in [0, 1]
time t in [0, 1]
unknown w[2], p
equation w_t + grad(p) = laplace(w)
equation div(w) = 0
initial w1 = 0
boundary w = 0
