domain x in [0, 2*pi], y in [0, 2*pi]
time t in [0, 1]
unknown psi, omega
exact psi = sin(x)*sin(y)*exp(-0.2*t)
exact omega = 2*psi
equation omega_t + dot(curl(psi), grad(omega)) = 0.1*laplace(omega)
equation omega = -laplace(psi)
initial psi = sin(x)*sin(y)
periodic x, y
