domain     x in [0, 1], y in [0, 1]
parameter  mu in [0, 1]
unknown    u
equation   laplace(u) = diff(if(mu < 0.5, u, 0), mu)
boundary   u = 0 on x = mu
boundary   u = 0 on mu = 1
boundary   u = 0 on ball([0, 0], mu)
constraint u = 0 at (mu, 0)
constraint u(x, y, 0) = 1
periodic   mu
