domain   x in [0, 1]
unknown  u
infer    a = 1 + x
infer    b = [1, 2]
infer    c = 1
infer    pi = 3
exact    c = x
equation u_xx = a + b + c
equation c = 2
boundary u = 0
