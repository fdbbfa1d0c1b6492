import { NeedsToken, get, lacksToken, token } from "./api.js";
import { drawChart, loadPlotly } from "./chart.js";
import { byId, say } from "./dom.js";
import { isRare } from "./figures.js";
import { showList } from "./list.js";
import { showModel } from "./model.js";

const REFRESH_MS = 5000;
const TYPING_MS = 200;
const PAGE_SIZE = 50;
const phone = matchMedia("(max-width: 760px)");

// The name after which each page of the list starts, up to the one shown.
let starts = [""];
let nextStart;
let timer;
// Counts refreshes, so that a slow answer cannot overwrite a later one.
let turn = 0;

// The chosen model and scale are in the address, so that a view can be linked to.
const address = () => new URLSearchParams(location.hash.slice(1));

function showView(id) {
  for (const view of document.querySelectorAll("[data-view]")) view.hidden = view.id !== id;
  byId("forget").hidden = !token.get();
}

function askForToken() {
  byId("refused").hidden = !token.get();
  token.forget();
  say("problem");
  say("updated");
  showView("sign-in");
  byId("token").focus();
}

function showEmpty() {
  const url = new URL(".", location.origin + location.pathname).href.slice(0, -1).replaceAll("'", "%27");
  const authorization = token.get() ? `  -H "Authorization: Bearer $CALIBRANT_TOKEN" \\\n` : "";
  const now = Math.floor(performance.timeOrigin / 1000);
  say("demo-command", `calibrant demo --url '${url}'`);
  say(
    "label-command",
    `curl '${url}/labels' -H 'Content-Type: application/json' \\\n${authorization}` +
      `  -d '{"model": "first", "probabilities": [0.9], "outcomes": [1],\n` +
      `       "prediction_times": ${now}}'`,
  );
  byId("needs-token").hidden = !token.get();
  showView("empty");
}

async function updateModel(name, isLatest) {
  let model, problem;
  try {
    model = name && (await get(`models/${encodeURIComponent(name)}`));
  } catch (error) {
    if (error instanceof NeedsToken) throw error;
    problem = error.message;
  }
  if (!isLatest()) return;
  showModel(name, model, problem);
  if (!model) return;

  await loadPlotly();
  if (!isLatest()) return;
  const scale = address().get("scale");
  const log = scale ? scale === "log" : isRare(model.bins);
  byId("log").ariaPressed = log;
  byId("linear").ariaPressed = !log;
  drawChart(model, log);
}

async function update(isLatest) {
  if (await lacksToken()) throw new NeedsToken();
  const search = byId("search").value.trim();
  const query = new URLSearchParams({ search, limit: PAGE_SIZE });
  if (starts.at(-1)) query.set("after", starts.at(-1));
  const page = await get(`models?${query}`);
  if (!isLatest()) return;
  say("problem");
  say("updated", `Updated ${new Date().toLocaleTimeString()}`);
  if (!page.models.length && !page.next && !search && starts.length === 1) return showEmpty();

  const chosen = address().get("model");
  const name = chosen || (phone.matches ? undefined : page.models[0]?.model);
  document.title = name ? `${name} · Calibrant` : "Calibrant";
  nextStart = page.next;
  byId("models").classList.toggle("chosen", Boolean(chosen));
  showView("models");
  showList(page, name, starts.length === 1);
  await updateModel(name, isLatest);
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  const isLatest = () => mine === turn;
  try {
    await update(isLatest);
  } catch (error) {
    if (!isLatest()) return;
    if (error instanceof NeedsToken) return askForToken();
    say("problem", `${error.message} This page may be out of date, and will try again.`);
  }
  if (isLatest() && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function turnPage(newStarts) {
  starts = newStarts;
  // Until the page arrives there is no next one, so a double click cannot add it twice.
  byId("next").disabled = byId("previous").disabled = true;
  byId("list").scrollTop = 0;
  refresh();
}

byId("next").onclick = () => turnPage([...starts, nextStart]);
byId("previous").onclick = () => turnPage(starts.slice(0, -1));
byId("search").oninput = () => {
  clearTimeout(timer);
  turn++;
  timer = setTimeout(turnPage, TYPING_MS, [""]);
};
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  token.set(byId("token").value.trim());
  event.target.reset();
  refresh();
};
byId("forget").onclick = () => {
  token.forget();
  location.reload();
};
for (const scale of ["linear", "log"]) {
  byId(scale).onclick = () => {
    location.hash = new URLSearchParams({ model: byId("name").textContent, scale });
  };
}
window.onhashchange = () => {
  if (address().get("model") !== byId("name").textContent) scrollTo(0, 0);
  refresh();
};
document.onvisibilitychange = () => document.hidden || refresh();
matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
phone.onchange = refresh;
refresh();
