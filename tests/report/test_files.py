"""The PDF, SVG, CSV and LaTeX files of a report, and how they replace a previous report."""

import csv
import errno
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bench.report import write_report
from bench.report.charts.canvas import Canvas, make_strategy_handles
from bench.report.charts.style import use_report_style
from bench.report.fonts import find_missing_glyphs
from bench.utils.errors import UserError
from tests.report.studies import (
    AXES,
    HOSTILE_CLASSES,
    HOSTILE_TITLE,
    make_grid_records,
    make_labels,
)


def find_path(report_paths, name):
    return next(path for path in report_paths if path.name == name)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler")
def test_pdf_has_selectable_text_and_vector_figures(report_paths):
    text = subprocess.check_output(["pdftotext", report_paths[1], "-"], text=True)
    renderable_names = [name for name in HOSTILE_CLASSES[:5] if not find_missing_glyphs(name)]
    assert all(
        words in text for words in [HOSTILE_TITLE, "Training time (log scale)", *renderable_names]
    )
    assert "hunter2" not in text
    assert b"/Subtype/Image" not in report_paths[1].read_bytes().replace(b" ", b"")
    assert report_paths[1].stat().st_size < 400_000


@pytest.mark.parametrize("n_entries", [1, 9, 15])
def test_legend_wraps_to_figure_width(n_entries):
    with use_report_style():
        canvas = Canvas(2)
        canvas.add_legend(make_strategy_handles(AXES["strategy"].split()[-n_entries:]))
        (legend,) = canvas.figure.legends
        assert len(legend.texts) == n_entries
        assert legend.get_window_extent().width < canvas.figure.bbox.width


def test_each_figure_is_written_as_svg_and_pdf(report_paths):
    figures = [path for path in report_paths if path.suffix == ".svg"]
    assert len(figures) == report_paths[0].read_text().count('<figure id="figure-') > 4
    for path in figures:
        assert ElementTree.parse(path).getroot().tag.endswith("svg")
        assert path.with_suffix(".pdf").read_bytes().startswith(b"%PDF")


def test_csv_and_latex_escape_user_text(report_paths):
    with find_path(report_paths, "classes-1-recall.csv").open(encoding="utf-8") as file:
        assert "'=1+1" in [row["class"] for row in csv.DictReader(file)]
    latex = find_path(report_paths, "classes-1-recall.tex").read_text()
    assert r"\$x\textasciicircum{}2\$ \#panic() \textbackslash{}input\{x\}" in latex


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_latex_tables_compile(report_paths, tmp_path):
    tables = "\n\n".join(path.read_text() for path in report_paths if path.suffix == ".tex")
    for name in HOSTILE_CLASSES[:2]:  # scripts that the author's preamble must provide for
        tables = tables.replace(name, "cat")
    assert all(command in tables for command in (r"\pm", r"\textbf", r"\bullet"))
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stdout[-1000:]


def test_report_files_contain_no_credentials(report_paths):
    assert "db/x is down" in report_paths[0].read_text()
    assert [path for path in report_paths if b"hunter2" in path.read_bytes()] == []


def test_report_warns_of_missing_glyphs(tmp_path):
    rare_characters = "\U00016e40\U0001e2c0\U00011fc0"
    if not find_missing_glyphs(rare_characters):
        pytest.skip("this system has fonts for every script tried")
    html, *_ = write_report(
        make_grid_records([make_labels([30, 30], classes=[rare_characters, "Ж"])], 1, 1, 1),
        tmp_path,
        "x",
    )
    assert "No font on this system has U+1" in html.read_text()
    assert "U+0416" not in html.read_text()


@pytest.fixture
def previous_report(report_paths, tmp_path):
    return Path(shutil.copytree(report_paths[0].parent, tmp_path / "earlier"))


def test_write_report_removes_old_figures_and_keeps_user_files(previous_report):
    (user_file := previous_report / "figures" / "mine.svg").touch()
    shutil.copytree(previous_report / "tables", previous_report / ".bench-staging-killed" / "files")
    written = write_report(
        make_grid_records([make_labels([60, 40])], 1, 1, 1), previous_report, "x"
    )
    assert read_files(previous_report).keys() == {*written, user_file}


def test_write_report_keeps_previous_report_if_disk_is_full(previous_report, monkeypatch):
    before, write = read_files(previous_report), Path.write_bytes

    def write_until_disk_full(path, content):
        if path.suffix == ".tex":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_disk_full)
    with pytest.raises(UserError, match="No space left"):
        write_report(make_grid_records([make_labels([60, 40])], 1, 1, 1), previous_report, "x")
    assert read_files(previous_report) == before
