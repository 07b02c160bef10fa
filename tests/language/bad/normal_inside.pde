domain x in [0, 1], y in [0, 1]
unknown u
equation dn(u) = 0
