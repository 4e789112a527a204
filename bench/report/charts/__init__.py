"""The figures of the report. Each `plot_*` function returns a rendered `Chart`."""
