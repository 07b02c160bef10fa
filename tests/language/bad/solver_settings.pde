domain x in [0, 1]
unknown u
equation u_xx = 0
solver sampeler = "uniform", seed = 0.5, sampler = das-g, optimizer = "sgd"
solver max-time = 3
