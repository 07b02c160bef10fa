domain (x, y) in box([-1, -1], [1, 1]) - box([0, 0], [0.5, 0.5])
unknown u
equation -div(if(y < -0.5, 3, 1)*grad(u)) = if((x + 0.5)^2 + y^2 < 0.001, 1000, 0)
boundary u = 0
