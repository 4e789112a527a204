import re
from pathlib import Path

import pytest

from tests.support import evaluate_command_line

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


def test_python_examples_print_documented_output(capsys):
    exec("\n".join(read_code_blocks("docs/python.md", "python")), {})
    (expected_output,) = read_code_blocks("docs/python.md", "text")
    assert expected_output in capsys.readouterr().out


def test_documented_experiment_and_sampler_run(working_directory):
    for path, text in {
        "experiments/mine.yaml": read_code_blocks("docs/configuration.md", "yaml")[0],
        "conf/imbalance/near_miss.yaml": read_code_blocks("docs/methods.md", "yaml")[0],
    }.items():
        (working_directory / path).parent.mkdir(parents=True)
        (working_directory / path).write_text(text)
    records = evaluate_command_line("experiment=mine dataset=glass imbalance=near_miss cv.folds=2")
    assert [record.status for record in records] == ["ok"] * 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_point_to_existing_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in headings]
