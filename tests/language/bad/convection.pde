domain x in [0, 1], y in [0, 1]
unknown w[2]
let G = grad(w)
equation dot(w, grad(w)) = 0
equation w·∇w = 0
equation dot(w, G) = 0
equation (w·∇)w = 0
