time t in [0, 2]
unknown x, y, z
equation [x_t, y_t, z_t] = [10*(y - x), x*(28 - z) - y, x*y - 8/3*z]
initial [x, y, z] = 1
