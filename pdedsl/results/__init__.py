"""Takes a solution out of pdedsl: as values in files, as a torch program, and as a display in a notebook."""
