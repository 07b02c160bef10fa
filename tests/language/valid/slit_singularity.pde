domain (x, y) in box([-1, -1], [1, 1]) - box([-1, 0], [0, 1])
unknown u
let angle = atan2(y, x)
exact u = (x^2 + y^2)^(1/3)*sin(2*(angle + pi)/3)
equation laplace(u) = 0
boundary u = 0 on x = 0, y = 0
boundary u = exact on rest
