domain x in [0, 1]
time t in [0, 1]
unknown u
equation u_t = diff(if(0.3 < x < 0.6, 0.2, 0.1)*u_x, x)
initial u = sin(2*pi*x)
periodic x
