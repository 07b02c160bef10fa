domain   x in [0, 1]
unknown  u
let      mass = integral(u)
exact    u = x/integral(x)
equation u_xx = mean(u)
boundary u = mass on x = 0
boundary u = 0 where x > mean(x)
