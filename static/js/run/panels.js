// The side panels. Memory and Context are fetched again whenever the current turn changes.

import { all } from "../site.js";
import { getHtml } from "./server.js";
import { on, state } from "./state.js";

const lens = document.getElementById("lens");
let [shown, newest, timer] = ["label", 0, null];

export async function refresh() {
  const target = document.querySelector(`#panel-${shown} [data-follows-turn]`);
  if (!target) return;
  const mine = ++newest;
  const choices = shown === "context" ? Object.fromEntries(new FormData(lens)) : {};
  target.ariaBusy = true;
  try {
    const html = await getHtml(`${shown}/`, { turn: state.turn, ...choices });
    if (mine === newest) target.innerHTML = html;
  } catch (error) {
    if (mine === newest) target.textContent = error.message;
  }
  if (mine === newest) target.ariaBusy = false;
}

export function showPanel(name) {
  if (name === shown) return;
  shown = name;
  all("[role=tab]").forEach((tab) => (tab.ariaSelected = tab.value === name));
  all("[role=tabpanel]").forEach((panel) => (panel.hidden = panel.id !== `panel-${name}`));
  refresh();
}

on("turn", () => {
  all("[data-current-turn]").forEach((span) => (span.textContent = state.turn));
  const active = state.suggested.includes(state.turn) ? state.turn : state.suggested[0];
  all(".suggestion").forEach((s) => s.classList.toggle("active", s.dataset.suggestion == active));
  clearTimeout(timer);
  timer = setTimeout(refresh, 80);
});

lens.addEventListener("change", () => {
  lens.tokens.closest("label").hidden = lens.policy.value === "recorded";
  refresh();
});
lens.addEventListener("submit", (event) => event.preventDefault());

addEventListener("change", ({ target }) => {
  if (!target.matches("[data-replay]")) return;
  const url = new URL(location);
  url.searchParams.set("replay", target.value);
  url.searchParams.set("panel", "memory");
  location.assign(url);
});
