"""From text to located trees, and the errors that point into the text."""
