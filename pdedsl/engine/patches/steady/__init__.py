"""One tree over all the inputs, refined level by level."""
