domain theta in [0, pi], phi in [0, 2*pi]
unknown u
exact u = sin(theta)*cos(phi)
equation diff(sin(theta)*u_theta, theta)/sin(theta) + u_phiphi/sin(theta)^2 - u = -3*sin(theta)*cos(phi)
periodic phi
