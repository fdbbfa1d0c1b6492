import { byId, element, fill, say } from "./dom.js";
import { change, verdict } from "./figures.js";
import { count, duration, moment, percent, plural, score } from "./format.js";

const HEADLINES = {
  better: ["Calibration is helping", "good"],
  worse: ["Calibration is doing harm", "bad"],
  same: ["About the same as raw", ""],
  early: ["Too early to tell", ""],
  uneven: ["These scores may mislead", "warn"],
  unscored: ["Nothing scored yet", ""],
};

function comparison(scores) {
  const share = change(scores);
  const size = percent(Math.abs(share));
  return size === percent(0) ? "the same as raw" : `${size} ${share < 0 ? "lower" : "higher"} than raw`;
}

function sentence(model, scores) {
  const labels = scores === model.recent_scores ? "recent labels" : `all ${plural(scores.n_scored, "scored label")}`;
  return `Log loss is ${comparison(scores)} on ${labels}.`;
}

function showVerdict(model) {
  const { finding, scores } = verdict(model);
  const [headline, tone] = HEADLINES[finding];
  say("verdict", headline);
  byId("verdict").className = tone;
  if (scores) say("reason", sentence(model, scores));
  else if (model.waiting_observations) say("reason", "Its labels are held back until they mature.");
  else say("reason", "Scores appear once labels arrive.");
  const others = scores === model.scores ? model.recent_scores : model.scores;
  say("other-period", scores && comparison(others) !== comparison(scores) ? sentence(model, others) : "");
  fill(
    "scores",
    scores ? [scoreBars(scores, "log_loss", "Log loss"), scoreBars(scores, "brier", "Brier score")] : [],
  );
}

/** Rows of [label, value, class] as bars from zero. */
function bars(rows, format) {
  const longest = Math.max(...rows.map(([, value]) => value)) || 1;
  return rows.map(([label, value, kind = ""]) => {
    const bar = element("span", `bar ${kind}`);
    bar.style.width = `${(100 * value) / longest}%`;
    const figure = element("output", format(value) === format(0) ? "muted" : "", format(value));
    return element("div", "", element("span", "muted", label), bar, figure);
  });
}

function scoreBars(scores, key, title) {
  const rows = [
    ["Raw", scores.raw[key], "raw"],
    ["Calibrated", scores.calibrated[key]],
  ];
  return element("div", "", element("h3", "", title), element("div", "bars", ...bars(rows, score)));
}

function halfLife({ half_life_seconds: seconds, half_life_labels: labels }) {
  if (seconds) return duration(seconds);
  return labels ? plural(labels, "label") : "Never forgets";
}

function weightBars({ memories, identity_weight: identityWeight }) {
  const rows = memories.map((memory) => [halfLife(memory), memory.weight]);
  return bars([...rows, ["Raw forecast", identityWeight, "raw"]], percent);
}

function facts(model) {
  const rows = [
    ["Labels", model.n_observations, count],
    ["After forgetting", model.effective_observations, count],
    ["Waiting to mature", model.parameters.maturity_seconds && model.waiting_observations, count],
    ["Label delay", model.label_delay_seconds, duration],
    ["Last label", model.last_observed_at, moment],
  ];
  return rows
    .filter(([, value]) => typeof value === "number")
    .flatMap(([label, value, format]) => [element("dt", "", label), element("dd", "", format(value))]);
}

function parameters({ method, n_bins, half_life_seconds, decay, maturity_seconds }) {
  return [
    method,
    plural(n_bins, "bin"),
    half_life_seconds && `half-life ${duration(half_life_seconds)}`,
    typeof decay === "number" && `decay ${decay}`,
    maturity_seconds && `maturity ${duration(maturity_seconds)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Everything about a model but its chart. Takes the reason instead when it cannot be read. */
export function showModel(name, model, problem) {
  say("name", name);
  say("model-problem", problem);
  say("parameters", model && parameters(model.parameters));
  byId("model").hidden = !model;
  if (!model) return;

  showVerdict(model);
  fill("warnings", model.warnings.map(({ message }) => element("p", "notice warn", message)));
  fill("facts", facts(model));
  // A model that has learned nothing answers with the raw forecast, whatever its weights.
  const blends = model.identity_weight !== null && model.occupied_bins > 0;
  byId("blend").hidden = !blends;
  fill("weights", blends ? weightBars(model) : []);
}
