"""`bench ui`, in a real browser."""

import re
import shutil

import pytest

from tests.runner.harness import find_free_port, start_bench_command, wait_until

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


def test_ui_shows_study_copied_without_its_store(bench, working_directory):
    overrides = [
        "dataset=iris",
        "strategy=ovr",
        "decoder=auto,dag",
        "learner.estimator.C=range(1,13)",
    ]
    bench("run", *overrides, "cv.folds=2", "workers=1")
    shutil.rmtree(working_directory / "mlruns")
    (working_directory / "mlflow.db").unlink()
    with (
        start_bench_command(f"ui --port {find_free_port()}") as ui,
        playwright.sync_playwright() as driver,
    ):
        wait_until(lambda: "Ctrl-C" in ui.output, ui)
        links = dict(re.findall(r"(\w+) +(http://127\.0\.0\.1:\S+)", ui.output))
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 1000})
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
        for check in (
            check_run_table,
            check_confusion_matrix,
            check_charts,
            check_report,
            check_reports_experiment,
        ):
            check(page, links)
        ui.terminate()
        assert ui.wait_for_exit() == 0
        assert "ERROR" not in ui.output


def check_run_table(page, links):
    page.goto(links["Open"])
    for column in ("learner.estimator.C", "balanced_accuracy"):
        page.locator(".ag-header-cell", has_text=column).first.wait_for()
    skipped = page.get_by_role("link", name="skipped: iris ovr logistic none dag C=").first
    assert skipped.evaluate("link => link.scrollWidth <= link.parentElement.clientWidth")
    report_href = page.get_by_role("link", name="Open the report").get_attribute("href")
    assert links["Report"].endswith(report_href)


def check_confusion_matrix(page, links):
    page.get_by_role("link", name="iris ovr logistic none C=12").click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("confusion_matrix.html").first.click()
    page.frame_locator("iframe").get_by_role("row", name="setosa 100.0% 50 of 50").wait_for()


def check_charts(page, links):
    page.goto(links["Charts"])
    points = page.locator(".js-plotly-plot").first.locator(".scatterlayer .point")
    playwright.expect(points).to_have_count(12, timeout=120_000)


def check_report(page, links):
    page.goto(links["Report"])
    frame = page.frame_locator("iframe")
    link = frame.locator("nav a[href^='#']").last
    link.click()
    section = frame.locator(f"[id='{link.get_attribute('href')[1:]}']")
    playwright.expect(section).to_be_in_viewport(timeout=30_000)


def check_reports_experiment(page, links):
    page.goto(links["Open"].partition("#")[0] + "#/experiments")
    page.get_by_role("link", name="bench: reports").click()
    page.locator(".ag-row").get_by_role("link", name="default").wait_for()
