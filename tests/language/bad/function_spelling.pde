domain x in [0, 1]
unknown u
equation u_xx = sin x
equation u_xx = sin^2(x)
equation u_xx = Sin[x]
equation u_xx = np.sin(x)
equation \Delta u = 1
equation u_xx == 1
equation u_xx = e^x
equation u_xx = sine(x)
equation u_xx = √x
