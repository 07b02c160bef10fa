domain x in [0, 6000]
unknown w
let EI = if(x < 2000, 3.4e13, 1.7e13)
equation diff(EI*w_xx, x, 2) = 12
boundary [w, w_x] = 0 on x = 0
boundary [w_xx, diff(EI*w_xx, x)] = 0 on x = 6000
