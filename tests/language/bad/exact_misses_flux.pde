domain x in [0, 1]
unknown u
let k = if(x < 0.5, 1, 10)
exact u = sin(x)
equation div(k*grad(u)) = manufactured
boundary u = exact
