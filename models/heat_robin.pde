# A warm rod, insulated at one end and cooled by convection at the other
domain   x in [0, 1]
time     t in [0, 1]
unknown  u
equation u_t = u_xx
initial  u = 1
boundary dn(u) = 0 on x = 0
boundary dn(u) + 2*u = 0 on x = 1
reference "heat_robin.reference.csv"
