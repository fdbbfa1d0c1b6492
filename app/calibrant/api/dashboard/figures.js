// What the dashboard computes from a model's description. Nothing here draws.

// A smaller change in log loss, or one on fewer labels, is not called better or worse.
const MARGIN = 0.01;
const FEWEST_LABELS = 100;
// In nats. Luck gives a forecast such a lead over the true one at most e^-3 of the time: 1 in 20.
const CLEAR_LEAD = 3;
const RARE_RATE = 0.05;
const Z = 1.96;
const LABELS_A_POINT = 20;
const MOST_POINTS = 200;

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The share by which calibration changed the log loss: negative is better. */
export const change = ({ raw, calibrated }) =>
  raw.log_loss > 0 ? calibrated.log_loss / raw.log_loss - 1 : 0;

/** Whether a change in log loss of this share would be more than luck. */
const wouldShow = (scores, share) => share * scores.raw.log_loss * scores.n_scored >= CLEAR_LEAD;

function compare(scores) {
  const share = change(scores);
  const size = Math.abs(share);
  if (size > MARGIN && wouldShow(scores, size)) return share < 0 ? "better" : "worse";
  return wouldShow(scores, MARGIN) ? "same" : "early";
}

/** The finding, and the scores that it rests on. */
export function verdict({ recent_scores: recent, scores: lifetime, warnings }) {
  if (!recent) return { finding: "unscored" };
  // Scores on a biased sample reward a biased curve.
  if (warnings.some(({ code }) => code === "uneven_labels")) return { finding: "uneven", scores: recent };
  if (lifetime.n_scored < FEWEST_LABELS) return { finding: "early", scores: lifetime };
  // The recent labels of a rare event hold too few positives to judge by.
  const scores = compare(recent) === "early" ? lifetime : recent;
  return { finding: compare(scores), scores };
}

export const isRare = ({ counts, positives }) => sum(positives) < RARE_RATE * sum(counts);

export const occupiedBins = ({ edges, centers, counts, positives }) =>
  counts
    .map((count, i) => ({ from: edges[i], to: edges[i + 1], center: centers[i], count, positives: positives[i] }))
    .filter((bin) => bin.count > 0);

function join(left, right) {
  const count = left.count + right.count;
  return {
    from: left.from,
    to: right.to,
    center: left.center + (right.center - left.center) * (right.count / count),
    count,
    positives: left.positives + right.positives,
  };
}

/** Joins neighbours until each has enough labels: a rate from one or two is 0, 1/2 or 1. */
function pool(bins) {
  const total = sum(bins.map((bin) => bin.count));
  const enough = Math.max(
    Math.min(LABELS_A_POINT, total / 3),
    bins.length > MOST_POINTS ? total / MOST_POINTS : 0,
  );
  const pooled = [];
  for (const bin of bins) pooled.push(pooled.at(-1)?.count < enough ? join(pooled.pop(), bin) : bin);
  if (pooled.at(-1)?.count < enough) pooled.push(join(...pooled.splice(-2)));
  return pooled;
}

/** Rates with Wilson's 95% interval, which holds near 0 and 1. */
export const observedRates = (bins) =>
  pool(bins).map((bin) => {
    const { count, positives } = bin;
    const rate = positives / count;
    const middle = (positives + Z ** 2 / 2) / (count + Z ** 2);
    const half = (Z * Math.sqrt(positives * (1 - rate) + Z ** 2 / 4)) / (count + Z ** 2);
    return { ...bin, rate, low: Math.max(0, middle - half), high: Math.min(1, middle + half) };
  });
