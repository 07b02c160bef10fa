const k = 1
domain x in [0, 1]
unknown u
let k = 2
equation k*u_xx = 1
