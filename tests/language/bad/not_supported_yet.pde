parameter mu in [1, 2]
domain x in [0, mu]
unknown u
infer k = 1
equation k*u_xx = mu*u_mu
data "probes.csv"
reference "fem.csv"
constraint mean(u) = 0
