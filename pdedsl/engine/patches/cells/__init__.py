"""The geometry of patches: a tree of boxes, the cells that a shape cuts from them, and quadrature on those."""
