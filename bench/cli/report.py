"""`bench report`: write the HTML and PDF report of one or more studies."""

import argparse

from bench.api.studies import find_study, get_merged_study, load_scored_records
from bench.cli import print_warning
from bench.cli.selection_flags import add_selection_flags, get_selection_criteria


def main(arguments: list[str]) -> int:
    options = _build_parser().parse_args(arguments)
    studies = list(dict.fromkeys(map(find_study, options.study or [None])))
    scored = load_scored_records(studies, get_selection_criteria(options), print_warning)

    from bench.api.report import create_report
    from bench.tracking.reports import log_report

    merged_study = get_merged_study(studies)
    report = create_report(
        scored.records,
        studies,
        merged_study.report_folder,
        " + ".join(study.name for study in studies),
        scored.metric,
        scored.limits,
        reference=options.reference,
        export_flags=_format_export_flags(options),
    )
    if scored.incomplete_warning:
        print(scored.incomplete_warning)
    print(f"Report: {report.html_path}\n        {report.pdf_path}", flush=True)
    if options.mlflow:
        log_report(merged_study, [report.html_path, report.pdf_path], options.tracking_uri)
    return 0


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "bench report",
        description="Write reports/STUDY/report.html and report.pdf from the records.",
    )
    add = parser.add_argument
    add("study", nargs="*", help="several are merged into one report (default: the one run last)")
    add("--reference", metavar="NAME", help="test the other options of its axis against this one")
    add("--tracking-uri", metavar="URI", help="the MLflow store that gets a copy")
    add("--no-mlflow", dest="mlflow", action="store_false", help="give MLflow no copy")
    add_selection_flags(parser)
    return parser


def _format_export_flags(options: argparse.Namespace) -> list[str]:
    """Format the flags that `bench export` needs to make the same decisions as the report."""
    flags = {"--costs": options.costs, "--max-review": options.max_review}
    return [
        word for flag, value in flags.items() if value is not None for word in (flag, str(value))
    ]
