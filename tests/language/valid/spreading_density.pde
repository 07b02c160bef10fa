# The mass is checked at each time and for each diffusivity
domain     x in [-9, 9]
time       t in [1, 2]
parameter  D in [0.2, 0.5]
unknown    p
let        mass = integral(p)
exact      p = exp(-x^2/(4*D*t))/sqrt(4*pi*D*t)
equation   p_t = D*p_xx
initial    p = exact
boundary   p = exact
constraint mass = 1
constraint mass_t = 0
constraint integral(x^2*p) = 2*D*t*mass
constraint mean(p*cos(x)) = exact
