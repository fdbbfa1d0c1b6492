import { byId } from "./dom.js";
import { observedRates, occupiedBins } from "./figures.js";

const SMALLEST = 1e-6;
// What forgetting leaves of an old positive must not stretch a log axis.
const LEAST_POSITIVES = 0.5;
const BIN_TEXT =
  "Forecasts from %{customdata.from:.3~g} to %{customdata.to:.4~g}<br>" +
  "%{customdata.positives:,.1~f} positive of %{customdata.count:,.1~f}";
const RATE_TEXT = "Rate %{customdata.rate:.3~g} (%{customdata.low:.3~g} to %{customdata.high:.3~g})";

let plotly;

/** Plotly is 4.7 MB, so it is fetched only when there is a chart, after the rest is shown. */
export function loadPlotly() {
  plotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: "assets/plotly.min.js" });
    script.onload = resolve;
    script.onerror = () => {
      plotly = undefined;
      reject(new Error("The chart's script did not load."));
    };
    document.head.append(script);
  });
  return plotly;
}

const color = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
const column = (rows, key) => rows.map((row) => row[key]);

/** The span of the values, widened to round numbers. */
function span(values, log) {
  if (!values.length) return [log ? 1e-3 : 0, 1];
  const highest = Math.max(...values, 10 * SMALLEST);
  if (!log) return [0, highest > 0.4 ? 1 : 1.1 * highest];
  const lowest = Math.max(SMALLEST, Math.min(...values, highest / 10) / 1.5);
  return [10 ** Math.floor(Math.log10(lowest)), Math.min(1, 1.5 * highest)];
}

function axis(title, extra) {
  return {
    title: { text: title, standoff: 8 },
    gridcolor: color("line"),
    zeroline: false,
    automargin: true,
    ticklabelstandoff: 4,
    // Dragging must scroll the page on a phone.
    fixedrange: true,
    ...extra,
  };
}

function probabilityAxis(title, [from, to], log) {
  const [start, end] = log ? [Math.log10(from), Math.log10(to)] : [from, to];
  const margin = (end - start) / 60;
  return axis(title, {
    type: log ? "log" : "linear",
    range: [start - margin, end + margin],
    // Rows of zeros would run into each other on a phone.
    ...(log ? { dtick: 1, exponentformat: "power" } : { tickformat: "~g" }),
  });
}

/** A value beyond a span is drawn at its end: a log axis has no place for 0. */
const within = ([from, to], value) => Math.min(Math.max(value, from), to);

function observedTrace(rates, xSpan, ySpan) {
  const y = rates.map(({ rate }) => within(ySpan, rate));
  return {
    name: "observed",
    x: rates.map(({ center }) => within(xSpan, center)),
    y,
    error_y: {
      array: rates.map(({ high }, i) => within(ySpan, high) - y[i]),
      arrayminus: rates.map(({ low }, i) => y[i] - within(ySpan, low)),
      color: `${color("observed")}80`,
      thickness: 1.5,
      width: 0,
    },
    mode: "markers",
    marker: {
      color: color("observed"),
      size: 7,
      symbol: rates.map(({ rate }) => (rate < ySpan[0] ? "triangle-down-open" : "circle")),
    },
    customdata: rates,
    hovertemplate: `${BIN_TEXT}<br>${RATE_TEXT}<extra></extra>`,
  };
}

function evidenceTrace(bins, xSpan) {
  return {
    name: "evidence",
    type: "bar",
    yaxis: "y2",
    x: bins.map(({ from }) => within(xSpan, from)),
    y: column(bins, "count"),
    offset: 0,
    width: bins.map(({ from, to }) => within(xSpan, to) - within(xSpan, from)),
    // The outline keeps the narrow bins near 0 and 1 visible.
    marker: { color: `${color("raw")}55`, line: { color: color("raw"), width: 1 } },
    customdata: bins,
    hovertemplate: `${BIN_TEXT}<extra></extra>`,
  };
}

export function drawChart(model, log) {
  const bins = occupiedBins(model.bins);
  const rates = observedRates(bins);
  const { probabilities, calibrated } = model.curve;
  const xSpan = span(column(rates, "center"), log);
  const ySpan = span(
    [
      xSpan[1],
      ...calibrated.filter((_, i) => probabilities[i] === within(xSpan, probabilities[i])),
      ...column(rates.filter(({ positives }) => positives >= LEAST_POSITIVES), "rate"),
    ],
    log,
  );
  byId("off-scale").hidden = rates.every(({ rate }) => rate >= ySpan[0]);

  const traces = [
    {
      name: "raw",
      x: xSpan,
      y: xSpan,
      mode: "lines",
      line: { color: color("raw"), width: 1.5, dash: "dash" },
      hoverinfo: "skip",
    },
    {
      name: "calibrated",
      x: probabilities,
      y: calibrated,
      mode: "lines",
      line: { color: color("calibrated"), width: 2.5, simplify: false },
      hovertemplate: "%{x:.3~g} becomes %{y:.3~g}<extra></extra>",
    },
    observedTrace(rates, xSpan, ySpan),
    evidenceTrace(bins, xSpan),
  ];
  const layout = {
    margin: { t: 14, r: 8, b: 36, l: 44 },
    font: { family: getComputedStyle(document.body).fontFamily, color: color("muted"), size: 12 },
    paper_bgcolor: color("card"),
    plot_bgcolor: color("card"),
    hoverlabel: { bgcolor: color("card"), bordercolor: color("raw"), font: { color: color("text") } },
    showlegend: false,
    dragmode: false,
    xaxis: { ...probabilityAxis("Raw forecast", xSpan, log), anchor: "y2" },
    yaxis: { ...probabilityAxis("Chance of a positive outcome", ySpan, log), domain: [0.22, 1] },
    yaxis2: axis("Labels", { domain: [0, 0.17], rangemode: "tozero", nticks: 3 }),
  };
  Plotly.react("chart", traces, layout, { displayModeBar: false, responsive: true });
}
