domain     x in [0, 1], y in [0, 1]
unknown    u
infer      k = 0.5
equation   laplace(u) = if(x < k, 1, 0)
boundary   u = sign(y - k) on x = 0
boundary   u = diff(abs(y - k), y) on x = 1
boundary   u = 0 on y = 0 where x < k
boundary   u = 0 on y = k
constraint u = 0 at (k, 0)
constraint integral(if(u > k, u, 0)) = 1
