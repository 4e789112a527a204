"""Build the files of the bundle that `bench pack` writes."""
