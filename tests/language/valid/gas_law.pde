const gamma = 1.399999937
domain x in [0, 1]
unknown rho
equation diff(101325*(rho/1.225)^gamma, x) = -9.81*rho*293.15^0.2857143
boundary rho = 1.225 on x = 0
