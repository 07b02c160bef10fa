const k1 = 1e-9
const k2 = 1e-7
const a = 2e-6
domain x in [-1e-3, 1e-3], y in [-1e-3, 1e-3]
unknown c
let r2 = x^2 + y^2
let k = if(r2 < a^2, k1, k2)
let contrast = (k2 - k1)/(k2 + k1)
exact c = 1e13*x*if(sqrt(r2) < a, 1 + contrast, 1 + contrast*a^2/r2)
equation div(k*grad(c)) = 0
boundary c = exact
