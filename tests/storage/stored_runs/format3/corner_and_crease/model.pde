domain (x, y) in box([0, 0], [1, 1]) - box([0.5, 0.5], [1, 1])
unknown u
equation -div(if(y < 0.25, 2, 1)*grad(u)) = 1
boundary u = 0
