"""Type inference for ordinary columns, without options."""

import numpy as np
import pandas as pd
import pytest

from bench.utils.errors import UserError
from tests.data.samples import load_file, load_frame, make_sample_frame

N_ROWS = 300
FRAME, RNG = make_sample_frame(N_ROWS), np.random.default_rng(2)
TIMESTAMPS = pd.Timestamp("2023-01-01") + pd.to_timedelta(
    RNG.integers(700 * 1440, size=N_ROWS), "min"
)
DAYS = TIMESTAMPS.normalize()
WORDS = ["".join(RNG.choice(list("aeioulmnrst"), 6)) for _ in range(150)]


def load_with_column(raw_values, name="x", **options):
    """Load `FRAME` with one more column, and return its feature, its values and the notes."""
    dataset = load_frame(FRAME.assign(**{name: raw_values}).astype({name: object}), **options)
    assert dataset.features[3].name == name, dataset.dropped_columns
    return dataset.features[3], dataset.X[:, 3], " ".join(dataset.notes)


def make_phrases(n_words, words=WORDS, separator=" "):
    return [separator.join(RNG.choice(words, n_words)) for _ in range(N_ROWS)]


def to_days(timestamps):
    return (timestamps - pd.Timestamp(0)) / pd.Timedelta(days=1)


KINDS = {
    "sentences": (make_phrases(9), "text"),
    "repeated sentences": ([f"it was seen near the gate {i % 50}" for i in range(N_ROWS)], "text"),
    "titles": ([phrase.title() for phrase in make_phrases(2)], "text"),
    "surnames": ([phrase.title() for phrase in make_phrases(2, separator="")], "text"),
    "Chinese": (make_phrases(8, list("订单延迟退款发票密码网络"), ""), "text"),
    "few phrases": (RNG.choice(make_phrases(2)[:30], N_ROWS), "nominal"),
    "many codes": ([f"SKU-{k:04}" for k in RNG.integers(140, size=N_ROWS)], "nominal"),
    "leading zeros": (RNG.choice(["06116", "85937", "70528"], N_ROWS), "nominal"),
    "padded amounts": ([f"{k:09}" for k in RNG.integers(10**8, size=N_ROWS)], "numeric"),
    "long numbers": (RNG.choice([str(2**60 + k) for k in range(5)], N_ROWS), "nominal"),
    "versions": ([f"{k % 5}.{k % 7}" + ".0" * (k % 2) for k in range(N_ROWS)], "nominal"),
    "years": (RNG.integers(1990, 2020, N_ROWS), "numeric"),
    "months": (DAYS.strftime("%b-%Y"), "date"),
}


@pytest.mark.parametrize("name", KINDS)
def test_infer_column_detects_the_kind(name):
    raw_values, kind = KINDS[name]
    assert load_with_column(raw_values)[0].kind == kind


@pytest.mark.parametrize(
    "format_identifier",
    ["Sample {}".format, "AB{}_ECOLI".format, "user{}@example.org".format, "+00 555 {:06}".format],
)
def test_infer_column_does_not_treat_identifiers_as_text(format_identifier):
    assert load_frame(
        FRAME.assign(x=list(map(format_identifier, range(N_ROWS))))
    ).dropped_columns == {"x": "an identifier"}


def test_text_can_be_the_only_feature():
    texts = make_phrases(6)
    dataset = load_frame(FRAME[["label"]].assign(message=[None, *texts[1:]]))
    assert np.isnan(dataset.X[0, 0])
    assert [dataset.parsed_rows.texts[0][int(k)] for k in dataset.X[1:, 0]] == texts[1:]


def test_infer_column_treats_postal_codes_as_categories():
    assert (
        load_with_column(RNG.choice([10115, 80331, 20095], N_ROWS), "ZipCode")[0].kind == "nominal"
    )
    mixed = RNG.choice([*map(str, range(50_000, 50_040)), "EC2 5NT", "S-958 22"], N_ROWS)
    assert len(load_with_column(mixed, "postal_code")[0].levels) == 42


@pytest.mark.parametrize(
    ("raw_values", "expected"),
    [
        (["0", "0", "0", "$2.99", "$1,200"], [0, 0, 0, 2.99, 1200]),
        (["0", "0", "0", "1.5 kg", "3 kg"], [0, 0, 0, 1.5, 3]),
        (
            [*(f"{k} years" for k in range(2, 14)), "1 year", "6 months", "3 weeks"],
            [*range(2, 14), 1, 0.5, 21 / 365.25],
        ),
        ([*(f"{k}M" for k in range(1, 13)), "201k"], [*np.arange(1, 13) * 1e6, 201_000]),
        (["0", *(f"{10**k:,}+" for k in range(12))], [0, *10 ** np.arange(12)]),
        ([*(f"{k}M" for k in range(1, 13)), *["Varies"] * 3], [*range(1, 13), *[np.nan] * 3]),
        ([*(f"{k}.5" for k in range(1, 13)), "<0.5", ">= 20"], [*np.arange(1.5, 13), 0.5, 20]),
        (
            [*(f"$ {k}.25" for k in range(12)), "$ -", "$ (1,200.50)", "$    3.00"],
            [*np.arange(0.25, 12), 0, -1200.5, 3],
        ),
        ([*(f"{k},20,000" for k in range(1, 13)), "950"], [*range(120_000, 1_300_000, 10**5), 950]),
        ([*(f"{k}:30" for k in range(20, 40)), "1:02:03"], [*range(1230, 2400, 60), 3723]),
    ],
)
def test_infer_column_parses_units_currencies_and_bounds(raw_values, expected):
    feature, values, _ = load_with_column(np.resize(raw_values, N_ROWS))
    np.testing.assert_allclose(values, np.resize(expected, N_ROWS))
    np.testing.assert_allclose(list(map(feature.parser.parse_value, raw_values)), expected)


@pytest.mark.parametrize(
    "counts", [{"1": 240, "2-10": 55, "0": 3, "many": 2}, {"0": 200, "1": 95, "5+": 4, "Over 9": 1}]
)
def test_infer_column_treats_counts_beside_ranges_as_categories(counts):
    raw_values = np.resize(np.repeat(list(counts), list(counts.values())), N_ROWS)
    assert set(load_with_column(raw_values)[0].levels) == set(raw_values)


@pytest.mark.parametrize(
    ("name", "raw_values"),
    [
        ("dose", ["<2.5", ">2.5"]),
        ("ItemNo", [*map(str, range(21_000, 21_040)), "85123A"]),
        ("zip5", [*map(str, range(10_000, 10_040)), "10001-1234"]),
    ],
)
def test_infer_column_treats_numbers_among_codes_as_categories(name, raw_values):
    assert set(load_with_column(np.resize(raw_values, N_ROWS), name)[0].levels) == set(raw_values)


@pytest.mark.parametrize("placeholder", ["ongoing", "0000-00-00", "9999-12-31", "0001-01-01"])
def test_infer_date_treats_a_placeholder_as_missing(placeholder):
    is_open = np.arange(N_ROWS) % 5 < 3
    feature, values, notes = load_with_column(
        np.where(is_open, placeholder, DAYS.strftime("%Y-%m-%d"))
    )
    np.testing.assert_array_equal(values, np.where(is_open, np.nan, to_days(DAYS)))
    assert np.isnan(feature.parser.parse_value(placeholder))
    assert placeholder in notes


def test_error_lists_every_ambiguous_column():
    frame = FRAME.astype(object).assign(
        weight=[f"{i / 7:.1f} {'kg' if i % 3 else 'lb'}" for i in range(N_ROWS)]
    )
    frame.loc[3, "length"], frame.loc[8, "price"] = "3,7", "12 kg"
    with pytest.raises(UserError, match=r"(?s)3 columns.*'3,7'.*'12 kg'.*'0.0 lb'.*\.numeric"):
        load_frame(frame)
    frame.loc[3, "length"] = "oops"
    dataset = load_frame(frame, numeric=["length", "price"], drop=["weight"])
    assert np.argwhere(np.isnan(dataset.X)).tolist() == [[3, 0], [8, 1]]
    assert "Read as missing in length, in 1 row: oops." in dataset.notes


def test_kind_options_override_inference():
    assert load_with_column(FRAME.colour, text=["x"])[0].kind == "text"
    assert load_with_column(np.resize(["007", "012"], N_ROWS), numeric=["x"])[1][:2].tolist() == [
        7,
        12,
    ]
    assert load_with_column(np.resize([45292, 45293], N_ROWS), dates=["x"])[1][0] == to_days(
        pd.Timestamp("2024")
    )
    with pytest.raises(UserError, match=r"only one of dataset\.text and dataset\.dates"):
        load_frame(FRAME, text=["colour"], dates=["colour"])


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M",
        "%d-%b-%Y %H:%M:%S",
        "%A, %B %d, %Y %I:%M%p",
    ],
)
def test_infer_date_parses_common_formats(date_format):
    feature, values, _ = load_with_column(TIMESTAMPS.strftime(date_format))
    assert values.tolist() == to_days(TIMESTAMPS).tolist()
    assert feature.date_parts == ("trend", "month", "day", "weekday", "hour")


@pytest.mark.parametrize("unit", ["s", "ms"])
@pytest.mark.parametrize("dtype", [int, float])
def test_infer_date_parses_unix_times_under_a_date_name(tmp_path, unit, dtype):
    stamps = ((TIMESTAMPS - pd.Timestamp(0)) // pd.Timedelta(1, unit)).astype(dtype)
    FRAME.assign(created_at=stamps, revenue=stamps).to_parquet(path := tmp_path / "a.parquet")
    dataset = load_file(path)
    assert [feature.kind for feature in dataset.features[3:]] == ["date", "numeric"]
    assert dataset.X[:, 3].tolist() == to_days(TIMESTAMPS).tolist()
    assert dataset.features[3].parser.parse_value(stamps[0]) == to_days(TIMESTAMPS)[0]


def test_infer_date_parses_excel_dates_and_serial_numbers(tmp_path):
    serials = (TIMESTAMPS - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    frame = FRAME.assign(typed=TIMESTAMPS, created_at=serials, salary=serials, at=TIMESTAMPS.time)
    frame.to_excel(path := tmp_path / "a.xlsx", index=False)
    dataset = load_file(path)
    assert [feature.kind for feature in dataset.features[3:]] == ["date", "date", "numeric", "date"]
    assert dataset.X[:, 3].tolist() == dataset.X[:, 4].tolist() == to_days(TIMESTAMPS).tolist()
    assert dataset.features[6].date_parts == ("hour",)
    np.testing.assert_allclose(dataset.X[:, 6], to_days(TIMESTAMPS) % 1, atol=1e-9)


def test_infer_date_uses_only_the_year_if_day_order_is_ambiguous():
    early = DAYS - pd.to_timedelta(DAYS.day - DAYS.day % 12 - 1, "D")
    feature, values, notes = load_with_column(raw_values := early.strftime("%d/%m/%Y"))
    assert (feature.date_parts, "dataset.day_first" in notes) == (("trend",), True)
    assert values.tolist() == to_days(early.to_period("Y").to_timestamp()).tolist()
    assert feature.parser.parse_value(str(early[0])) == values[0]
    assert load_with_column(raw_values, day_first=True)[1].tolist() == to_days(early).tolist()
    with pytest.raises(UserError, match="day_first"):
        load_with_column(raw_values, time="x")


def test_infer_date_rejects_mixed_orders_and_notes_a_word():
    raw_values = list(DAYS.strftime("%d/%m/%Y"))
    with pytest.raises(UserError, match="Row 1, column 'x': '12/31/2023'"):
        load_with_column(["12/31/2023", *raw_values[1:]])
    feature, values, notes = load_with_column(["pending", *raw_values[1:]])
    assert np.isnan([values[0], feature.parser.parse_value("pending")]).all() and "pending" in notes


def test_infer_numeric_rejects_an_ambiguous_thousands_point(tmp_path):
    ages = np.resize([160, 746, 3740, 1233], N_ROWS)
    text = FRAME.assign(age=[f"{age:,}".replace(",", ".") for age in ages]).to_csv(sep=";")
    with pytest.raises(UserError, match=r"'age' holds 3\.740, whose point.*dataset\.decimal"):
        load_file(tmp_path / "a.csv", text)
    assert load_file(tmp_path / "a.csv", decimal=",").X[:, -1].tolist() == ages.tolist()
    for unambiguous in ["0", "1.234"], ["1", "2", "1.333"], ["160", "3.740", "3.74"]:
        assert load_file(
            tmp_path / "a.csv", FRAME.assign(x=np.resize(unambiguous, N_ROWS)).to_csv()
        ).X[1, -1]


def test_infer_categories_merges_a_rare_spelling():
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "email")
    clean = ["email"] * 3 + list(np.resize(["email", "chat"], N_ROWS - 3))
    feature, values, notes = load_with_column(["EMAIL", "email.", wide, *clean[3:]])
    assert (feature.levels, values.tolist()) == (
        ("chat", "email"),
        load_with_column(clean)[1].tolist(),
    )
    assert "'EMAIL' as 'email'" in notes
    assert [feature.parser.parse_value(text) for text in ("EMAIL", "Chat.", "mail")] == [1, 0, 2]
    assert load_with_column(np.resize(["hid", "hId"], N_ROWS))[0].levels == ("hId", "hid")


@pytest.mark.parametrize("huge", [1e308, -3.4e38])
def test_infer_numeric_treats_huge_outliers_as_missing(huge):
    feature, values, notes = load_with_column([huge] * 3 + list(FRAME.length[3:] + 1))
    assert np.isnan(values).sum() == 3 and np.isnan(feature.parser.parse_value(huge))
    assert "Read as missing in x, in 3 rows" in notes


def test_infer_numeric_keeps_a_column_of_huge_values():
    feature, values, _ = load_with_column(FRAME.length * 1e33)
    assert not np.isnan([*values, feature.parser.parse_value(9e33)]).any()
