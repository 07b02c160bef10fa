# Time, an interface and a period, for each of a family of conductivities
domain    x in [0, 1], y in [0, 1]
time      t in [0, 1]
parameter mu in [1, 2], xi in [0, 1]^2
unknown   u
periodic  y
equation  u_t = div(if(x < 0.5, mu, 3)*grad(u)) + xi1*sin(2*pi*y) + if(xi2 < 0.5, 1, 0)
initial   u = mu*x
boundary  u = mu*x
