import json

import pytest

from tests.data.samples import make_sample_frame


def test_inspect_prints_profile_as_json(bench):
    frame = make_sample_frame().assign(id=range(60))
    frame.loc[0, "price"] = None
    frame.to_csv("a.csv", index=False)
    assert json.loads(bench("inspect", "a.csv", "--json", "--drop", "length").stdout) == {
        "rows": 60,
        "target": "label",
        "classes": {"cat": 20, "dog": 20, "wild bird": 20},
        "features": {
            "price": {"type": "numeric", "missing": 1, "mean": pytest.approx(frame.price.mean())},
            "colour": {"type": "nominal", "missing": 0, "levels": ["dark red", "grün", "none"]},
        },
        "dropped": {"length": "listed in dataset.drop", "id": "an identifier"},
    }


def test_inspect_escapes_markup_and_control_characters(bench):
    make_sample_frame().replace({"cat": "[red]:cat:", "dog": "\x1b[2J"}).to_csv("a.csv")
    output = bench("inspect", "a.csv").stdout
    assert "[red]:cat:" in output and "\x1b" not in output and "a row counter" in output


def test_inspect_rejects_missing_file(bench):
    result = bench("inspect", "none.csv")
    assert (result.returncode, "does not exist" in result.stderr) == (2, True)


def test_inspect_describes_text_and_date_columns(bench):
    frame = make_sample_frame().assign(seen=[f"0{k % 9 + 1}/02/2024" for k in range(60)])
    frame.to_csv("a.csv", index=False)
    flags = "--text", "colour", "--day-first", "--time", "seen"
    features = json.loads(bench("inspect", "a.csv", "--json", *flags).stdout)["features"]
    assert features["colour"] == {"type": "text", "missing": 0, "texts": 3}
    assert [features["seen"][key] for key in ("type", "last")] == ["date", "2024-02-09"]
    assert "Validated forward along seen" in bench("inspect", "a.csv", *flags).stdout
