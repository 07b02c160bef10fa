"""Taylor-mode differentiation: jets of derivatives, carried forward through pointwise functions."""
