domain x in [0, 1], y in [0, 1]
unknown u
let a = ball([0, 0], -1)
let b = box([0, 0], [1, 1]) + ball([0, 0, 0], 1)
let c = polygon([0, 0], [1, 1], [1, 0], [0, 1])
let d = intersection(ball([0, 0], 1), ball([5, 0], 1))
equation laplace(u) = 0
