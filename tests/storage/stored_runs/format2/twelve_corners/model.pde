domain (x, y) in box([0, 0], [4, 1]) - box([1, 0.4], [1.4, 0.6]) - box([2, 0.4], [2.4, 0.6]) - box([3, 0.4], [3.4, 0.6])
unknown u
equation -laplace(u) = 1
boundary u = 0
