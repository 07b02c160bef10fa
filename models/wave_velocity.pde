# A string with a given initial shape and initial velocity
domain   x in [0, 1]
time     t in [0, 1]
unknown  u
exact    u = sin(pi*x)*cos(pi*t)/2 + sin(3*pi*x)*sin(3*pi*t)/3
equation u_tt = u_xx
initial  u = sin(pi*x)/2
initial  u_t = pi*sin(3*pi*x)
boundary u = 0 on x = 0, x = 1
