# Two conductivities, from a flux and a mean
domain     x in [0, 1]
unknown    u
infer      k1 = 1
infer      k2 = 2
equation   div(if(x < 0.5, k1, max(k2, 0.1))*grad(u)) = 1
boundary   u = 0
boundary   u_x = -0.3 on x = 0
constraint mean(u) = -0.05
