time t in [0, 1]
unknown q, v
equation q_t = v
equation v_t = -sin(q)
initial q = 0
final q = 1
