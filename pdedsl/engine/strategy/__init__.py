"""How a network is trained: its start, multi-start, stages, growth and presets."""
