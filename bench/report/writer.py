"""Write the files of a report, and replace those of the previous report in the directory."""

import re
from collections.abc import Sequence
from pathlib import Path

from bench.report.document import Document
from bench.report.html import render_html
from bench.report.latex import render_latex
from bench.report.outline import build_document
from bench.report.pdf import write_pdfs
from bench.report.report_data import ReportData, analyze_records
from bench.results.record import Record
from bench.results.study import Study
from bench.results.summary import to_csv
from bench.spec import Limits
from bench.utils.files import create_staging_directory, move_files, translate_write_errors


def write_report(
    records: Sequence[Record],
    output_directory: Path | str,
    title: str,
    metric: str | None = None,
    limits: Limits | None = None,
    *,
    reference: str | None = None,
    studies: Sequence[Study] | None = None,
    export_flags: Sequence[str] = (),
) -> list[Path]:
    """Write a report (HTML and PDF), its figures (SVG and PDF) and its tables (CSV and LaTeX).

    Only the records are read, and no model is fitted. The report therefore lacks the permutation
    importances and the scores without suspect columns, which `bench report` computes by refitting.

    Parameters
    ----------
    records : sequence of Record
        The records of one study or several, with any status.
    output_directory : Path or str
        Created if it does not exist. A previous report in it is replaced only after all new files
        are written, and other files are kept.
    title : str
        The heading of the first page.
    metric : str, optional
        The metric that ranks the cells. By default, that of the study's last run.
    limits : Limits, optional
        The maximum costs of a recommended cell. By default, those of the study's last run.
    reference : str, optional
        The option that the others of its axis are tested against, such as "ovr" or "strategy=ovr".
    studies : sequence of Study, optional
        The studies that hold `records`, for their question and their missing cells. By default,
        the study whose `report_folder` is `output_directory`, if there is one.
    export_flags : sequence of str, default=()
        Extra arguments for the `bench export` command in the report, such as `--costs costs.csv`.

    Returns
    -------
    list of Path
        The written files, starting with report.html and report.pdf.

    Raises
    ------
    UserError
        If `records` is empty, `reference` is not a compared option, or a file cannot be written.

    Examples
    --------
    After ``bench run study=demo dataset=iris strategy=ovo,ovr cv.folds=2``:

    >>> from bench.results.study import Study
    >>> study = Study("demo")
    >>> paths = write_report(study.records(), study.report_folder, "Iris", metric="f1_macro")
    >>> [path.as_posix() for path in paths[:2]]
    ['reports/demo/report.html', 'reports/demo/report.pdf']
    """
    output_directory = Path(output_directory)
    if studies is None:
        candidates = Study.find_all(output_directory.parent.parent)
        studies = [study for study in candidates if study.report_folder == output_directory]
    data = analyze_records(
        records, studies, title, metric, limits, reference=reference, export_flags=export_flags
    )
    return write_report_files(data, output_directory)


def write_report_files(data: ReportData, output_directory: Path) -> list[Path]:
    """Render `data`, and return the written files, starting with report.html and report.pdf.

    All files are first written to a staging directory, so a failure leaves the previous report
    intact. report.html, which lists the figures and tables, is moved into place last.
    """
    document = build_document(data)
    with translate_write_errors(output_directory):
        with create_staging_directory(output_directory) as staging_directory:
            names = _write_document(document, staging_directory)
            previous_names = _list_previous_files(output_directory)
            move_files(staging_directory, output_directory, names[::-1])
        for name in {*previous_names} - {*names}:
            (output_directory / name).unlink(missing_ok=True)
    return [output_directory / name for name in names]


def _write_document(document: Document, directory: Path) -> list[str]:
    """Write every output format, and return the paths relative to `directory`."""
    texts = {"report.html": render_html(document)}
    texts |= {f"figures/{chart.name}.svg": chart.svg for chart in document.charts}
    for table in document.tables:
        texts[f"tables/{table.name}.csv"] = to_csv(table.frame)
        texts[f"tables/{table.name}.tex"] = render_latex(table)
    for name, text in texts.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_bytes(text.encode())
    html_name, *other_names = texts
    return [html_name, *write_pdfs(document, directory), *other_names]


def _list_previous_files(output_directory: Path) -> list[str]:
    """List the figures and tables that the existing report.html names, and so no user file."""
    html_path = output_directory / "report.html"
    html = html_path.read_text(encoding="utf-8", errors="replace") if html_path.exists() else ""
    return [
        f"{kind}s/{name}.{suffix}"
        for kind, name in re.findall(r'<figure id="(figure|table)-([\w-]+)">', html)
        for suffix in (("svg", "pdf") if kind == "figure" else ("csv", "tex"))
    ]
