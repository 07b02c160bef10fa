domain x in [0, 1], y in [0, 1]
unknown u
equation Δu^2 = 1
