# Kovasznay flow, a steady Navier-Stokes solution in closed form
const    Re = 40
domain   x in [-0.5, 1], y in [-0.5, 1.5]
unknown  u, v, p
let      lam = Re/2 - sqrt(Re^2/4 + 4*pi^2)
exact    u = 1 - exp(lam*x)*cos(2*pi*y)
exact    v = lam/(2*pi)*exp(lam*x)*sin(2*pi*y)
exact    p = (1 - exp(2*lam*x))/2
equation u*u_x + v*u_y + p_x = laplace(u)/Re
equation u*v_x + v*v_y + p_y = laplace(v)/Re
equation u_x + v_y = 0
boundary u = exact
boundary v = exact
constraint p = 0 at (0, 0)
