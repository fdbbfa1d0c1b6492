import { byId, element, fill } from "./dom.js";
import { change, verdict } from "./figures.js";
import { compact, plural, signedPercent } from "./format.js";

const TONES = { better: "good", worse: "bad", same: "muted" };
const NO_FIGURE = { unscored: "no scores", early: "too early", uneven: "unknown" };

function standing(model) {
  if (model.error) return element("b", "bad", "unreadable");
  const { finding, scores } = verdict(model);
  return element("b", TONES[finding] ?? "muted", NO_FIGURE[finding] ?? signedPercent(change(scores)));
}

function row(model, chosen) {
  const link = element("a", "", element("strong", "", model.model), standing(model));
  link.href = `#${new URLSearchParams({ model: model.model })}`;
  if (model.model === chosen) link.ariaCurrent = "page";
  if (!model.error) {
    const note = element("small", "muted", plural(model.n_observations, "label", compact));
    const warnings = model.warnings.length;
    if (warnings) note.append(" · ", element("span", "warn", plural(warnings, "warning")));
    link.append(note);
  }
  return element("li", "", link);
}

export function showList(page, chosen, isFirstPage) {
  const focused = document.activeElement.closest("#list a")?.href;
  fill("list", page.models.map((model) => row(model, chosen)));
  [...byId("list").querySelectorAll("a")]
    .find((link) => link.href === focused)
    ?.focus({ preventScroll: true });
  byId("no-match").hidden = page.models.length > 0 || Boolean(page.next);
  byId("previous").disabled = isFirstPage;
  byId("next").disabled = !page.next;
  byId("pager").hidden = isFirstPage && !page.next;
}
