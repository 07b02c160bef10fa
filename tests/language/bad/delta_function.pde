domain x in [-1, 1], y in [-1, 1]
unknown u
let k = if(x < 0, 1, 2)
equation laplace(u) = laplace(abs(x))
equation k*laplace(u) + dot(grad(k), grad(u)) = 0
equation laplace(k*u) = 0
equation laplace(k*laplace(u)) = 0
equation div(if(u > 0, 1, 2)*grad(u)) = 0
