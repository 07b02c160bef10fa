domain x in [0, 1]
unknown u
equation u_xxxxxxxxx = 0
equation diff(u, x, 9) = 0
equation diff(u_xxxxx, x, 4) = 0
