domain   x in [0, 1]
unknown  u
infer    k = 1
infer    a = 0
infer    b = 0
infer    c = 0.05
equation u_xx + k = k + diff(k, x) + a^2*u + x/b + max(c, 0.1)
boundary u = 0
