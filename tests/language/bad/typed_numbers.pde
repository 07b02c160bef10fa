const a = 0,5
const b = 1d-3
const c = 2;
const v = [1, 2]
domain x in [0, 1]
unknown u
equation u_xx = a*b*c
