domain x in [0, 1]
unknown u
infer k = 1
equation -u_xx = k
boundary u = 0
data "probes.csv"
