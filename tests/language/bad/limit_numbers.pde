domain x in [0, 1]
unknown u
equation u_xx = 9^9^9^9
equation u_xx = 1e999999999
equation u_xx = exp(exp(exp(100)))
