// Under each pivot's form and open draft: the training rows that it will give. A form's are kept up
// as the reviewer writes.

import { post } from "./run/server.js";
import { on } from "./run/state.js";
import { all } from "./site.js";

const PAUSE = 500;
const FIELDS = ["turn", "category", "evidence_turn", "reminder"];

// By the pivot's turn, since a save may replace its form.
const latest = new Map();
let timer;

const places = () => all("form [data-pivot-rows]");
const turnOf = (place) => place.closest("form").elements.turn.value;

function show() {
  for (const place of places()) {
    const html = latest.get(turnOf(place))?.html ?? "";
    if (place.shown !== html) place.innerHTML = place.shown = html;
  }
}

async function refresh(place) {
  const { elements } = place.closest("form");
  const fields = Object.fromEntries(FIELDS.map((name) => [name, elements[name].value]));
  // The server reads the quote from the stored label, so a new version may change the answer.
  const asked = JSON.stringify([fields, elements.version.value]);
  const entry = latest.get(fields.turn) ?? {};
  if (entry.asked === asked) return;
  latest.set(fields.turn, Object.assign(entry, { asked }));
  const answer = await post("pivot-rows/", fields).catch(() => null);
  if (entry.asked !== asked) return;
  // A failed save has its own message. An answer that may be out of date is not left standing.
  Object.assign(entry, answer ?? { html: "", asked: null });
  show();
}

function refreshSoon() {
  show();
  clearTimeout(timer);
  timer = setTimeout(() => places().forEach(refresh), PAUSE);
}

export function showRowsOfDrafts() {
  all("[data-draft-rows]").forEach(async (place) => {
    const answer = await post("pivot-rows/", { draft: place.dataset.draftRows }).catch(() => null);
    place.innerHTML = answer?.html ?? "";
  });
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.querySelector("[data-pivot-rows]")) refreshSoon();
});
on("marks", refreshSoon);
places().forEach(refresh);
showRowsOfDrafts();
