domain x in [0, 1]
unknown u
equation x^2 = 1
equation u - u = 1
