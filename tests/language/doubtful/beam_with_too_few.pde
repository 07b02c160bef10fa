domain x in [0, 1]
unknown u
equation u_xxxx = 1
boundary u = 0
