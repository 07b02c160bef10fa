Domain x in [0, 1]
unkown u
k = 2
equation u_xx = k
+ x
bc u = 0
