"""The least-squares problem on a mesh: its rows, their weights, and their Jacobian."""
