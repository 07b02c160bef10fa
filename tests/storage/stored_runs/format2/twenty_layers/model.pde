domain x in [0, 20]
unknown u
let k = if(x < 1, 2, if(x < 2, 1, if(x < 3, 2, if(x < 4, 1, if(x < 5, 2, if(x < 6, 1, if(x < 7, 2, if(x < 8, 1, if(x < 9, 2, if(x < 10, 1, if(x < 11, 2, if(x < 12, 1, if(x < 13, 2, if(x < 14, 1, if(x < 15, 2, if(x < 16, 1, if(x < 17, 2, if(x < 18, 1, if(x < 19, 2, 1)))))))))))))))))))
equation -div(k*grad(u)) = 0
boundary u = x/20
