domain x in [-1, 1]^5
unknown u
const a = 1
exact u = exp(-a*|x|^2)
equation -laplace(u) = manufactured
boundary u = exact
