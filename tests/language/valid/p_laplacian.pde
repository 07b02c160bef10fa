domain x in [-1, 1]
unknown u
exact u = 1 - abs(x)^2.5
equation -div(|grad(u)|*grad(u)) = manufactured
boundary u = 0
