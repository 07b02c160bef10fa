const K = 100
const r = 0.05
const sigma = 0.2
domain S in [0, 400]
time t in [0, 1]
unknown V
let N(z) = (1 + erf(z/sqrt(2)))/2
let d1 = (log(S/K) + (r + sigma^2/2)*(1 - t))/(sigma*sqrt(1 - t))
exact V = S*N(d1) - K*exp(-r*(1 - t))*N(d1 - sigma*sqrt(1 - t))
equation V_t + sigma^2*S^2*V_SS/2 + r*S*V_S - r*V = 0
final V = max(S - K, 0)
boundary V = S - K*exp(-r*(1 - t)) on S = 400
