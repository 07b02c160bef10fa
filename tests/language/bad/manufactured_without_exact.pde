domain x in [0, 1]
unknown u
equation u_xx = manufactured
boundary u = exact
