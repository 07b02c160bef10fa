"""Small services that know nothing of equations."""
