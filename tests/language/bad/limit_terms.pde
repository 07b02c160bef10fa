domain x in [0, 1]
unknown u
equation u_xx = sum(x^i for i in 1..200000)
equation u_xx = sum(i*j*x for i in 1..1000 for j in 1..1000)
