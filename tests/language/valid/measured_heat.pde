let      middle = [0.4, 0.6]
const    nodes = 11
domain   x in [0, 1]
time     t in [0, 2]
unknown  u
exact    u = exp(-t)*sin(x)
equation u_t = u_xx
initial  u = exact
boundary u = exact
measure  relative_l2 on grid(32, 10)
measure  mse on grid(nodes) in middle
measure  mse on grid(nodes) in middle*[1, 2]
