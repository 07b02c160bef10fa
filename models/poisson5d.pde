# A smooth Poisson problem in five dimensions
const    d = 5
domain   x in [0, 1]^d
unknown  u
let      g = sum(cos(pi*x[i]) for i in 1..d)
exact    u = g
equation -laplace(u) = pi^2*g
boundary u = g
