import { byId } from "./dom.js";
import { observedRates } from "./figures.js";

const SMALLEST = 1e-6;
// Less than half a positive is what forgetting leaves of an old one, and has no place on a log axis.
const LEAST_POSITIVES = 0.5;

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
    dtick: log ? 1 : undefined,
    tickformat: "~g",
  });
}

function binTrace(name, bins, x, extra) {
  return {
    name,
    x,
    customdata: bins.map((bin) => [bin.from, bin.to, bin.count, bin.positives, bin.rate, bin.low, bin.high]),
    hovertemplate:
      "Forecasts from %{customdata[0]:.3~g} to %{customdata[1]:.4~g}<br>" +
      "%{customdata[3]:,.1~f} positive of %{customdata[2]:,.1~f}<br>" +
      "Rate %{customdata[4]:.3~g} (%{customdata[5]:.3~g} to %{customdata[6]:.3~g})<extra></extra>",
    ...extra,
  };
}

export function drawChart(model, log) {
  const bins = observedRates(model.bins);
  const bounded = bins.filter((bin) => log && bin.positives < LEAST_POSITIVES);
  const rated = bins.filter((bin) => !bounded.includes(bin));
  byId("bound").hidden = !bounded.length;

  const xSpan = span(column(bins, "center"), log);
  // Forecasts of exactly 0 are drawn at the left end of a log axis.
  const place = (forecast) => Math.min(Math.max(forecast, xSpan[0]), xSpan[1]);
  const centers = (some) => column(some, "center").map(place);
  const { probabilities, calibrated } = model.curve;
  const inView = calibrated.filter((_, i) => probabilities[i] === place(probabilities[i]));
  const ySpan = span([...xSpan.slice(1), ...inView, ...column(rated, "rate"), ...column(bounded, "high")], log);

  const traces = [
    {
      name: "raw",
      x: xSpan,
      y: xSpan,
      mode: "lines",
      line: { color: color("raw"), width: 1.5, dash: "dash" },
      hoverinfo: "skip",
    },
    binTrace("observed", rated, centers(rated), {
      y: column(rated, "rate"),
      error_y: {
        array: rated.map((bin) => bin.high - bin.rate),
        arrayminus: rated.map((bin) => bin.rate - bin.low),
        color: `${color("observed")}80`,
        thickness: 1.5,
        width: 0,
      },
      mode: "markers",
      marker: { color: color("observed"), size: 7 },
    }),
    binTrace("bounded", bounded, centers(bounded), {
      y: column(bounded, "high"),
      mode: "markers",
      marker: { color: color("observed"), size: 8, symbol: "triangle-down-open" },
    }),
    {
      name: "calibrated",
      x: probabilities,
      y: calibrated,
      mode: "lines",
      line: { color: color("calibrated"), width: 2.5, simplify: false },
      hovertemplate: "%{x:.3~g} becomes %{y:.3~g}<extra></extra>",
    },
    binTrace("evidence", bins, column(bins, "from").map(place), {
      type: "bar",
      yaxis: "y2",
      y: column(bins, "count"),
      offset: 0,
      width: bins.map((bin) => place(bin.to) - place(bin.from)),
      // The outline keeps the narrow bins near 0 and 1 visible.
      marker: { color: `${color("raw")}55`, line: { color: color("raw"), width: 1 } },
    }),
  ];
  const layout = {
    margin: { t: 6, r: 8, b: 36, l: 44 },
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
