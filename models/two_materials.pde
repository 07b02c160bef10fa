# Heat through glass under copper: the flux, not the slope, is continuous at y = 0.5
domain   x in [0, 1], y in [0, 1]
unknown  T
let      k = if(y < 0.5, 1.38, 400)
exact    T = 293.15 + 200*if(y < 0.5, y/1.38, 0.5/1.38 + (y - 0.5)/400)
equation div(k*grad(T)) = 0
boundary T = 293.15 on y = 0
boundary k*dn(T) = 200 on y = 1
boundary dn(T) = 0 on x = 0, x = 1
