time       t in [0, 1]
unknown    u
equation   u_t = u
initial    u = 1
constraint integral(u) = 1
