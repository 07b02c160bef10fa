domain x in [-1, 1]^2
unknown u
let k = if(|x| < 0.5, 1, 10)
exact u = if(|x|^2 < 0.25, |x|^3, |x|^3/10 + 0.9/8)
equation -div(k*grad(u)) = manufactured
boundary u = exact
