// The outline. It is fetched once the page is up, and again when the reader leaves its turns.

import { all } from "../site.js";
import { getHtml } from "./server.js";
import { on, state } from "./state.js";

const box = document.getElementById("outline");
const holds = (first, last, turn) => Number(first) <= turn && turn <= Number(last);
const lineOf = (turn) =>
  all("a[data-last]", box).find(({ dataset }) => holds(dataset.goto, dataset.last, turn));
let [isLoading, isStale] = [false, true];

async function follow() {
  if (isLoading || !box.offsetWidth) return;
  const { first, last } = box.firstElementChild?.dataset ?? {};
  if (!isStale && holds(first, last, state.turn)) return paint();
  [isLoading, isStale] = [true, false];
  try {
    box.innerHTML = await getHtml("outline/", { turn: state.turn });
  } catch (error) {
    box.textContent = error.message;
    return;
  } finally {
    isLoading = false;
  }
  lineOf(state.turn)?.scrollIntoView({ block: "center" });
  follow();
}

function paint() {
  for (const line of all("[aria-current], .is-pivot", box)) {
    line.removeAttribute("aria-current");
    line.classList.remove("is-pivot");
  }
  for (const turn of state.marks.pivots) lineOf(turn)?.classList.add("is-pivot");
  for (const { turn } of state.timeline.reasons) lineOf(turn)?.classList.add("is-wrong");
  const current = lineOf(state.turn);
  if (!current) return;
  current.ariaCurrent = "step";
  // One stop for Tab, not hundreds: `j` and `k` move within it.
  for (const line of all("a[data-last]", box)) line.tabIndex = line === current ? 0 : -1;
  current.scrollIntoView({ block: "nearest" });
}

on("turn", follow);
on("marks", follow);
on("grown", () => {
  isStale = true;
  follow();
});
addEventListener("resize", follow);
