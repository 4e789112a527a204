"""Render the analysis of a study as HTML and PDF. Nothing in this package fits a model."""

from bench.report.writer import write_report
from bench.spec import Limits

__all__ = ["Limits", "write_report"]
