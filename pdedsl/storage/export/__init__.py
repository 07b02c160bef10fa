"""Takes a solution out of pdedsl: as tables, VTK files and torch programs."""
