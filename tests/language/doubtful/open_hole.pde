let plate = box([0, 0], [9, 9])
domain (x, y) in plate - ball([4, 4], 0.001)
unknown u
equation laplace(u) = 1
boundary u = 0 on plate
