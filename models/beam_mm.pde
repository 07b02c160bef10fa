# A simply supported steel beam under its load, in newtons and millimetres
const    L = 6000
const    EI = 1.7e13
const    q = 12
domain   x in [0, L]
unknown  w
exact    w = q*x*(L^3 - 2*L*x^2 + x^3)/(24*EI)
equation EI*w_xxxx = q
boundary w = 0 on x = 0, x = L
boundary w_xx = 0 on x = 0, x = L
