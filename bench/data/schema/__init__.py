"""Column type inference, and the schemas that record how each column is parsed."""
