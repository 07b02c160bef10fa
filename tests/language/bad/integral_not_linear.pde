domain     x in [0, 1]
unknown    p
equation   p_xx = 0
constraint integral(x*p)/integral(p) = 0.5
constraint sqrt(mean(p^2)) = 1
constraint if(mean(p) > 0, 1, 0) = mean(p)
constraint integral(p) = p
constraint x*mean(p) = 1
constraint integral((p - mean(p))^2) = 1
constraint integral(p) = 1 at 0
constraint integral(p, x, 0, 1) = 1
constraint integral(x) = 1
constraint integral(dn(p)) = 1
constraint integral(diff(sign(x - 0.5)*p, x)) = 1
