"""HTML pages, plots and overlay video."""
