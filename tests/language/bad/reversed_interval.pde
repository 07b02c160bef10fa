domain x in [1, 0], y in [2, 2]
unknown u
equation u_xx + u_yy = typo
boundary u = 0 on x = 0
