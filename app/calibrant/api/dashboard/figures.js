// What the dashboard computes from a model's description. Nothing here draws.

// A smaller change in log loss, or one on fewer labels, is not called better or worse.
const MARGIN = 0.01;
const FEWEST_LABELS = 100;
const RARE_RATE = 0.05;
const Z = 1.96;
// A bin whose labels have faded below this says nothing.
const LEAST_EVIDENCE = 0.5;

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The share by which calibration changed the log loss: negative is better. */
export const change = ({ raw, calibrated }) =>
  raw.log_loss > 0 ? calibrated.log_loss / raw.log_loss - 1 : 0;

export function verdict(model) {
  if (!model.recent_scores) return "unscored";
  if (model.scores.n_scored < FEWEST_LABELS) return "early";
  const share = change(model.recent_scores);
  return share < -MARGIN ? "better" : share > MARGIN ? "worse" : "same";
}

export const isRare = ({ counts, positives }) => sum(positives) < RARE_RATE * sum(counts);

/** Each bin with evidence, with Wilson's 95% interval for its rate, which holds near 0 and 1. */
export function observedRates({ edges, centers, counts, positives }) {
  return counts.flatMap((n, i) => {
    if (n < LEAST_EVIDENCE) return [];
    const rate = positives[i] / n;
    const middle = (positives[i] + Z ** 2 / 2) / (n + Z ** 2);
    const half = (Z * Math.sqrt(n * rate * (1 - rate) + Z ** 2 / 4)) / (n + Z ** 2);
    return {
      from: edges[i],
      to: edges[i + 1],
      center: centers[i],
      count: n,
      positives: positives[i],
      rate,
      low: Math.max(0, middle - half),
      high: Math.min(1, middle + half),
    };
  });
}
