const formatter = (options) => new Intl.NumberFormat("en", options).format;

export const count = formatter({ maximumFractionDigits: 0 });
export const compact = formatter({ notation: "compact" });
export const score = formatter({ minimumSignificantDigits: 4, maximumSignificantDigits: 4 });
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });
export const signedPercent = (share) =>
  `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}`.replace(/^.0%$/, "0%");

const twoDigits = formatter({ maximumSignificantDigits: 2, roundingPriority: "morePrecision", maximumFractionDigits: 0 });

export const plural = (n, noun, format = count) => `${format(n)} ${noun}${format(n) === "1" ? "" : "s"}`;

const UNITS = [
  ["year", 365.25 * 86400],
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];

export function duration(seconds) {
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  return plural(seconds / size, unit, twoDigits);
}

export const moment = (seconds) =>
  new Date(seconds * 1000).toISOString().replace(/T(\d\d:\d\d).*/, " $1 UTC");
