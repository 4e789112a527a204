"""The engines of linear models, and their solvers."""
