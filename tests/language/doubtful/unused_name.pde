const k = 2
let f(s) = s^2
domain x in [0, 1]
unknown u
equation u_xx = 1
boundary u = 0
