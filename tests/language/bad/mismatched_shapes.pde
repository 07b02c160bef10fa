domain x in [0, 1], y in [0, 1]
unknown w[2]
equation w*w = 0
equation w = [1, 2, 3]
equation div(w1) = 0
equation w1 = x < 1
equation w1 = if(x, 1, 2)
equation dot(w) = 0
