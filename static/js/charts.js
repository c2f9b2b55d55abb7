// Draws each parts/chart.html in the stylesheet's colours. A point with a link leads there.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
const dark = matchMedia("(prefers-color-scheme: dark)");

// Figures name colours as "var(--failure)", which plotly cannot read for itself.
const withColours = (key, value) =>
  typeof value === "string" && /^var\(--[\w-]+\)$/.test(value) ? colour(value.slice(4, -1)) : value;

function theme() {
  const axis = {
    gridcolor: colour("--line"),
    linecolor: colour("--line"),
    zerolinecolor: colour("--line-strong"),
    automargin: true,
    fixedrange: true,
    title: { standoff: 8 },
  };
  return {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { color: colour("--text"), family: colour("--sans"), size: 12 },
    colorway: [1, 2, 3, 4, 5, 6, 7, 8].map((n) => colour(`--series-${n}`)),
    margin: { l: 8, r: 8, t: 8, b: 8 },
    legend: { orientation: "h", yanchor: "bottom", y: 1.02, x: 0 },
    hoverlabel: { bgcolor: colour("--text"), font: { color: colour("--surface") } },
    xaxis: axis,
    yaxis: axis,
  };
}

const linkOf = ({ points: [point] }) => point.data.meta?.links?.[point.pointNumber];

async function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure, withColours);
  const options = { displayModeBar: false, responsive: true };
  await Plotly.newPlot(chart, data, { ...layout, template: { layout: theme() } }, options);
  chart.on("plotly_hover", (event) => chart.classList.toggle("on-link", Boolean(linkOf(event))));
  chart.on("plotly_unhover", () => chart.classList.remove("on-link"));
  chart.on("plotly_click", (event) => {
    const link = linkOf(event);
    if (link && (event.event.ctrlKey || event.event.metaKey)) open(link);
    else if (link) location.assign(link);
  });
}

const drawAll = (within = document) => within.querySelectorAll("[data-figure]").forEach(draw);

drawAll();
dark.addEventListener("change", () => drawAll());
addEventListener("htmx:afterSettle", (event) => drawAll(event.target));
