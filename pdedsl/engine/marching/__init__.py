"""Time marching with networks: one for each window of time, where one for the whole span would cheat on causality."""
