# Steady heat in a warm square plate with four cold holes
let      holes = ball([0.3, 0.3], 0.1) + ball([-0.3, 0.3], 0.1) +
                 ball([0.3, -0.3], 0.1) + ball([-0.3, -0.3], 0.1)
domain   (x, y) in box([-0.5, -0.5], [0.5, 0.5]) - holes
unknown  u
equation laplace(u) = 0
boundary u = 0 on holes
boundary u = 1 on rest
reference "four_holes.reference.csv"
