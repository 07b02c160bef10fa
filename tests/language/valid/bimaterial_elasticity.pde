domain x in [0, 2], y in [0, 1]
unknown w[2]
let E = 1e11*(1.5 + sign(y - x/2)/2)
let strain = (grad(w) + transpose(grad(w)))/2
let stress = E*strain + 0.6*E*trace(strain)*identity(2)
equation div(stress) = [0, 7.7e4]
boundary w = 0 on x = 0
boundary dot(stress, normal) = 0 on rest
