# The viscous Burgers equation, where a sine wave steepens into a thin shock
const    nu = 0.01/pi
domain   x in [-1, 1]
time     t in [0, 1]
unknown  u
equation u_t + u*u_x = nu*u_xx
initial  u = -sin(pi*x)
boundary u = 0
reference "burgers.reference.csv"
