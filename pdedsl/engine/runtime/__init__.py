"""Devices, ranks, random numbers, CUDA graphs, serialisation and the budget of work."""
