"""The HTML report in a real browser."""

import shutil

import numpy as np
import pytest

from bench.report import write_report
from tests.report.studies import HOSTILE_CLASSES, HOSTILE_TITLE, make_grid_records, make_labels

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser):
    pages, errors = [], []

    def open_page(path, **device):
        page = browser.new_page(
            offline=True, **{"viewport": {"width": 1280, "height": 800}} | device
        )
        pages.append(page)
        page.on(
            "request",
            lambda request: (
                request.url.startswith(("file:", "blob:")) or errors.append(request.url)
            ),
        )
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert errors == []


@pytest.fixture
def page(open_report, report_paths):
    return open_report(report_paths[0])


def is_in_view(page, locator):
    box, view = locator.bounding_box(), page.viewport_size
    return box["x"] + box["width"] <= view["width"] and box["y"] + box["height"] <= view["height"]


def test_recommendation_is_in_first_viewport(open_report, page, tmp_path):
    assert all(is_in_view(page, page.locator(selector).first) for selector in (".banner", "pre"))
    records = make_grid_records([make_labels([90, 60], name) for name in "abc"], 2, 1, 1)
    multi_dataset_page = open_report(write_report(records, tmp_path, "several")[0])
    assert all(
        is_in_view(multi_dataset_page, multi_dataset_page.locator(selector).first)
        for selector in ("#table-choices", "pre")
    )
    multi_dataset_page.set_viewport_size(PHONE["viewport"])
    assert is_in_view(
        multi_dataset_page, multi_dataset_page.locator("#table-choices th", has_text="Expect")
    )


def test_html_escapes_user_text_and_distinguishes_long_names(page):
    assert page.inner_text("h1") == HOSTILE_TITLE
    assert page.evaluate("window.hit") is None
    matrix = page.text_content("#figure-classes-1 svg")
    assert all(name in matrix for name in [*HOSTILE_CLASSES[:5], "in N Europe", "in S Europe"])
    assert "…" not in " ".join(page.locator(".findings").all_inner_texts())


def test_navigation_links_to_sections(page):
    assert page.locator("nav a").all_inner_texts() == page.locator("h2").all_inner_texts()
    page.click("nav >> text=Class by class")
    assert page.inner_text(":target h2") == "Class by class"


def test_navigation_scrolls_in_sandboxed_iframe(page, report_paths):
    page.evaluate(
        """(html) => {
            document.body.innerHTML = '<iframe sandbox="allow-scripts" width=900 height=700>';
            const blob = new Blob([html], { type: "text/html" });
            document.querySelector("iframe").src = URL.createObjectURL(blob);
        }""",
        report_paths[0].read_text(encoding="utf-8"),
    )
    frame = page.frame_locator("iframe")
    frame.locator("#tip").wait_for(state="attached")
    frame.locator("nav >> text=Class by class").click()
    title = frame.locator("h2", has_text="Class by class")
    assert 0 <= round(title.evaluate("(node) => node.getBoundingClientRect().top")) < 100


def test_tooltip_shows_cell_and_plotted_value(page):
    chart = page.locator("#figure-score-against-prediction")
    chart.scroll_into_view_if_needed()
    get_centers_js = """(nodes) => nodes.map((node) => node.getBoundingClientRect())
        .map((box) => [box.x + box.width / 2, box.y + box.height / 2])"""
    markers, points = (
        np.array(chart.locator(tag).evaluate_all(get_centers_js)) for tag in ("use", "i")
    )
    values = {}
    for point in points:
        assert np.linalg.norm(markers - point, axis=1).min() < 2
        page.mouse.move(*point)
        *_, value, cell = page.inner_text("#tip").split("\n")
        values[cell] = float(value.removeprefix("prediction time per row").split()[0])
    assert len(values) == 18
    assert np.corrcoef(points[:, 0], np.log([*values.values()]))[0, 1] > 0.999


def test_keyboard_zooms_chart_and_steps_through_tooltips(page):
    chart, tooltip = page.locator("#figure-score-against-cost .chart"), page.locator("#tip")
    chart.focus()
    # Focusing scrolls the page, and the scroll event is dispatched with the next frame.
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    width, tooltips = chart.bounding_box()["width"], set()
    page.keyboard.press("Enter")
    assert chart.bounding_box()["width"] > 1.5 * width
    for _ in range(18):
        page.keyboard.press("ArrowRight")
        tooltips.add(tooltip.inner_text())
    assert (len(tooltips), tooltip.is_visible()) == (18, True)
    page.keyboard.press("PageDown")
    assert not tooltip.is_visible()


def test_table_sorts_numerically(page):
    table = page.locator("#table-cells")
    column = table.locator("th").all_inner_texts().index("Size") + 1
    table.locator("th", has_text="Size").click()
    sizes = table.locator(f"td:nth-child({column})").evaluate_all(
        "(c) => c.map((c) => +c.dataset.n)"
    )
    assert sizes == sorted(sizes)
    assert len(set(sizes)) == 18


def test_table_filter_matches_both_option_names_and_survives_back_navigation(page, report_paths):
    box, rows = page.locator("#table-cells input"), page.locator("#table-cells tbody tr:visible")
    for words, expected_count in {
        "undersampling": 9,
        "svm_rbf OVR": 2,
        "logistic regression": 6,
    }.items():
        box.fill(words)
        assert rows.count() == expected_count
    box.fill("recommended")
    assert rows.get_attribute("class") == "marked"
    assert rows.locator("td").nth(-2).inner_text() in page.inner_text(".banner")
    page.goto(next(path for path in report_paths if path.suffix == ".svg").as_uri())
    page.go_back()
    assert rows.count() == (1 if box.input_value() else 18)


def test_page_fits_phone_viewport(open_report, report_paths):
    page = open_report(report_paths[0], **PHONE)
    page.locator("#table-cells .cue").wait_for()
    overflow_and_hint = page.locator("section > figure:has(table)").evaluate_all(
        """(figures) => figures.map((figure) => [
            figure.querySelector("table").offsetWidth > figure.offsetWidth + 1,
            !figure.querySelector(".cue").hidden,
        ])"""
    )
    assert {tuple(pair) for pair in overflow_and_hint} == {(True, True), (False, False)}
    treatment = page.locator("#table-cells th", has_text="Treatment").bounding_box()
    assert treatment["x"] + treatment["width"] <= 390
    chart = page.locator(".chart").first
    chart.scroll_into_view_if_needed()
    assert chart.bounding_box()["width"] < 390
    point = chart.locator("i").first.bounding_box()
    page.touchscreen.tap(point["x"], point["y"])
    assert chart.bounding_box()["width"] > 700
    assert not page.locator("#tip").is_visible()
    outlines = chart.locator("i").evaluate_all(
        "(i) => i.map((i) => getComputedStyle(i).outlineStyle)"
    )
    assert set(outlines) == {"none"}
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_chart_labels_neither_overlap_nor_clip(page):
    assert page.evaluate(FIND_LABEL_OVERLAPS_JS) == []


FIND_LABEL_OVERLAPS_JS = """() => [...document.querySelectorAll(".chart svg")].flatMap((svg) => {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")]
        .filter((text) => text.textContent.trim() && !text.outerHTML.includes("rotate(-40"))
        .map((text) => [text.textContent, text.getBoundingClientRect()]);
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    const clips = (a) =>
        Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top) > 2;
    return labels.flatMap(([text, box], n) => [
        ...labels.slice(0, n).filter(([, other]) => overlap(box, other))
            .map(([name]) => [text, name]),
        ...(clips(box) ? [[text]] : []),
    ]);
})"""
