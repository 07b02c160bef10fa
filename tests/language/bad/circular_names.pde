domain x in [0, 1]
unknown u
let a = b + 1
let b = 2*a
let f(s) = f(s - 1)
equation u_xx = a
equation u_xx = f(x)
