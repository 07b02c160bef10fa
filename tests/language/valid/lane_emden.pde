domain r in [0, 5]
unknown θ
exact θ = 1/sqrt(1 + r^2/3)
equation diff(r^2*θ_r, r)/r^2 + θ^5 = 0
boundary θ = 1 on r = 0
boundary θ_r = 0 on r = 0
