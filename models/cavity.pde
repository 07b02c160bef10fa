# The lid-driven cavity at Reynolds number 100, with a parabolic lid velocity
const    nu = 0.01
domain   x in [0, 1], y in [0, 1]
unknown  w[2], p
equation dot(grad(w), w) + grad(p) = nu*laplace(w)
equation div(w) = 0
boundary w = [4*x*(1 - x), 0] on y = 1
boundary w = [0, 0] on rest
constraint p = 0 at (0, 0)
reference "cavity.reference.csv"
