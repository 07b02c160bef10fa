# Poisson's equation on a strip that is periodic in x, derivatives included
domain   x in [0, 1], y in [0, 1]
unknown  u
exact    u = y*(1 - y)/2 + sin(2*pi*x + 1)*sin(pi*y)
equation -laplace(u) = 1 + 5*pi^2*sin(2*pi*x + 1)*sin(pi*y)
periodic x
boundary u = 0 on y = 0, y = 1
