"""Networks, derivative propagation, optimisers, KRnet, samplers and the one DAS loop."""
