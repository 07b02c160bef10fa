const nu = 0.1
domain (x, y, z) in [-1, 1]^3
time t in [0, 1]
unknown w[3], p
let decay = exp(-nu*t)
exact w = decay*[sin(z) + cos(y), sin(x) + cos(z), sin(y) + cos(x)]
exact p = -|w|^2/2
equation w_t + dot(grad(w), w) + grad(p) = nu*laplace(w)
equation div(w) = 0
initial w = exact
boundary w = exact
constraint p = exact at (0, 0, 0)
