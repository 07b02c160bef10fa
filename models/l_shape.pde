# Laplace's equation on an L, with an unbounded gradient at the re-entrant corner
domain   (x, y) in polygon([0, 0], [-1, 0], [-1, -1], [1, -1], [1, 1], [0, 1])
unknown  u
let      angle = atan2(x + y, x - y)
exact    u = (x^2 + y^2)^(1/3)*cos(2*angle/3)
equation laplace(u) = 0
boundary u = (x^2 + y^2)^(1/3)*cos(2*angle/3)
