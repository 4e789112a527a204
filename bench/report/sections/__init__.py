"""The sections of the report: findings worded from the analysis, with their charts and tables.

The column names of a table's `frame` are written to its CSV file, and so are part of the output.
"""
