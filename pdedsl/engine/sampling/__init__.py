"""Where points go: KRnet, proposals, annealed importance sampling, DAS and its baselines."""
