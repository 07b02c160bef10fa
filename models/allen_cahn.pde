# Allen-Cahn with sharp interfaces
domain   x in [-1, 1]
time     t in [0, 1]
unknown  u
equation u_t = 0.0001*u_xx + 5*(u - u^3)
initial  u = x^2*cos(pi*x)
periodic x
reference "allen_cahn.reference.csv"
