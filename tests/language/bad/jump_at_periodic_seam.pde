domain x in [0, 1]
unknown u
equation u - diff(if(x < 0.5, 1, 2)*u_x, x) = sin(2*pi*x)
periodic x
