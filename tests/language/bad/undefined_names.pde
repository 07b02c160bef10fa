const kappa = 2
domain x in [0, 1]
unknown u
equation kapa*u_xx = source + source
boundary u = exakt
let unused(s) = s + typo
