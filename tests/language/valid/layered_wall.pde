domain x in [0, 0.3]
time t in [0, 86400]
unknown T
let k = if(x < 0.1, 0.7, if(x < 0.2, 0.04, 1.4))
let capacity = if(0.1 < x < 0.2, 3e4, 1.6e6)
equation T_t = diff(k*T_x, x)/capacity
initial T = 293.15
boundary T = 293.15 + 10*sin(2*pi*t/86400) on x = 0
boundary k*dn(T) = 25*(293.15 - T) on x = 0.3
