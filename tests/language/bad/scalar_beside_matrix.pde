domain x in [0, 1], y in [0, 1]
unknown w[2]
equation div(grad(w) + 1) = 0
