"""Write a PDE as a short text file and solve it by Deep Adaptive Sampling."""
