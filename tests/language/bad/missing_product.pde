domain x in [0, 1]
unknown u
const k = 3
equation u_xx = 2x
equation u_xx = 2 pi x
equation u_xx = k(x + 1)
equation u_xx = (x + 1)(x - 1)
equation u_xx = kx
