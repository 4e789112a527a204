// Adds tooltips and zoom to the charts, and sorting and filtering to the tables.
// A chart's data points are its <i> elements, positioned in percent of the chart's size.
const MAX_HOVER_DISTANCE_PX = 20;
const tooltip = document.getElementById("tip");
const hideTooltip = () => (tooltip.hidden = true);

function getViewportPosition(point, chartRect = point.parentElement.getBoundingClientRect()) {
  return [
    chartRect.left + (chartRect.width * parseFloat(point.style.left)) / 100,
    chartRect.top + (chartRect.height * parseFloat(point.style.top)) / 100,
  ];
}

function showTooltip(point) {
  tooltip.textContent = point.dataset.tip;
  tooltip.hidden = false;
  tooltip.style.left = 0;
  const [x, y] = getViewportPosition(point);
  const left = Math.max(4, Math.min(x - 24, document.documentElement.clientWidth - tooltip.offsetWidth - 4));
  const topIfAbove = y - tooltip.offsetHeight - 10;
  const isBelow = topIfAbove < 0;
  tooltip.classList.toggle("below", isBelow);
  tooltip.style.cssText = `left: ${left}px; top: ${isBelow ? y + 10 : topIfAbove}px; --arrow-left: ${x - left}px`;
}

// Use the point nearest to the pointer, so that each of several overlapping points can be reached.
function showNearestTooltip({ target, clientX, clientY }) {
  const chart = target.closest?.(".chart");
  const chartRect = chart?.getBoundingClientRect();
  let [nearestPoint, minDistance] = [null, MAX_HOVER_DISTANCE_PX];
  for (const point of chart?.querySelectorAll("i") ?? []) {
    const [x, y] = getViewportPosition(point, chartRect);
    const distance = Math.hypot(x - clientX, y - clientY);
    if (distance < minDistance) [nearestPoint, minDistance] = [point, distance];
  }
  nearestPoint ? showTooltip(nearestPoint) : hideTooltip();
}
document.addEventListener("pointermove", showNearestTooltip);
document.addEventListener("pointerdown", showNearestTooltip);
document.addEventListener("pointercancel", hideTooltip);
addEventListener("scroll", hideTooltip);

for (const chart of document.querySelectorAll(".chart")) {
  const scroller = chart.parentElement;
  const centerOn = (xFraction) => (scroller.scrollLeft = xFraction * chart.offsetWidth - scroller.clientWidth / 2);
  const toggleZoom = (xFraction) => {
    hideTooltip();
    chart.classList.toggle("large");
    centerOn(xFraction);
  };
  chart.addEventListener("click", ({ clientX }) => {
    const { left, width } = chart.getBoundingClientRect();
    if (tooltip.hidden || width < 500) toggleZoom((clientX - left) / width);
  });

  const points = [...chart.querySelectorAll("i")];
  points.sort((a, b) => parseFloat(a.style.left) - parseFloat(b.style.left));
  let pointIndex = null;
  chart.addEventListener("blur", hideTooltip);
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (event.key === "Enter" || event.key === " ") toggleZoom(0);
    else if (step && points.length && !event.altKey) {
      pointIndex = ((pointIndex ?? Math.min(0, -step)) + step + points.length) % points.length;
      centerOn(parseFloat(points[pointIndex].style.left) / 100);
      showTooltip(points[pointIndex]);
    } else return hideTooltip();
    event.preventDefault();
  });
}

// In a sandboxed iframe, such as MLflow's, a fragment link does not scroll.
for (const link of window.top === window ? [] : document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = document.querySelector(link.getAttribute("href"));
    scrollTo(0, scrollY + section.getBoundingClientRect().top);
    section.focus({ preventScroll: true });
  });
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, columnIndex) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const parseNumber = (entry) => parseFloat(entry.dataset.n || entry.textContent.replace("−", "-"));
    // Entries without a number sort last in both directions.
    const compareEntries = (a, b) => heading.classList.contains("n")
      ? isNaN(parseNumber(a)) - isNaN(parseNumber(b)) || sign * (parseNumber(a) - parseNumber(b))
      : sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    body.append(...[...body.rows].sort((a, b) => compareEntries(a.cells[columnIndex], b.cells[columnIndex])));
  }));

  const figure = table.closest("figure");
  const scroller = table.parentElement;
  const updateScrollHint = () => (figure.querySelector(".cue").hidden = scroller.scrollWidth <= scroller.clientWidth + 1);
  new ResizeObserver(() => requestAnimationFrame(updateScrollHint)).observe(scroller);

  const filterInput = figure.querySelector("input");
  const applyFilter = () => {
    const words = filterInput.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const texts = [row.dataset.words, ...[...row.cells].map((entry) => entry.textContent)];
      row.hidden = !words.every((word) => texts.join(" ").toLowerCase().includes(word));
    }
    const visibleCount = body.querySelectorAll("tr:not([hidden])").length;
    filterInput.nextElementSibling.value = filterInput.value && `${visibleCount} of ${body.rows.length} rows`;
  };
  filterInput?.addEventListener("input", applyFilter);
  if (filterInput) addEventListener("pageshow", applyFilter);
}
