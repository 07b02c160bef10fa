domain x in [0, 1]
unknown u
equation du/dx = 1
equation ∂u/∂x = 1
equation u' = 1
equation u'' = 1
equation uxx = 1
equation u_{xx} = 1
equation d^2u/dx^2 = 1
equation ∂²u/∂x² = 1
equation d/dx(x*u) = 1
equation u_t = 1
