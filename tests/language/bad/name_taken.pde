domain x in [-1, 1]^10
unknown u
let u_x1 = 1
const x2 = 3
const in = 1
const ΔT = 5
equation laplace(u) = 0
