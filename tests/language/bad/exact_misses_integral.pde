domain     (x, y) in ball([0, 0], 3)
time       t in [0, 1]
unknown    p
exact      p = exp(-2*(x^2 + y^2))
equation   p_t - laplace(p) = manufactured
initial    p = exact
boundary   p = exact
constraint integral(p) = 1
