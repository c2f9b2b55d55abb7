// A run that is still going. The page asks for more, and follows it while the reader is at its end.

import { dialog } from "./dialog.js";
import { getHtml } from "./server.js";
import { announce, goTo, state } from "./state.js";
import { isAtEnd, showGrowth } from "./transcript.js";

const [SOONEST, LATEST] = [2_000, 20_000];
const LIVE_FOR = 120_000;
const badge = document.getElementById("live");
let [pause, grewAt, touchedAt] = [SOONEST, 0, 0];

// A digit labels the current turn, so the page never moves under somebody who is at work.
function mayFollow() {
  const isWriting = document.activeElement.matches("input, textarea, select");
  const isBusy = dialog.open || isWriting || !getSelection().isCollapsed;
  return !isBusy && Date.now() - touchedAt > 1_000 && (isAtEnd() || !touchedAt);
}

async function catchUp() {
  const news = JSON.parse(await getHtml("growth/", { messages: state.messages }));
  if (!news.timeline) return false;
  const [ended, isFollowing] = [state.last, mayFollow()];
  Object.assign(state, news);
  const turns = `${state.last.toLocaleString("en")} turn${state.last === 1 ? "" : "s"}`;
  document.getElementById("turn-count").textContent = turns;
  await showGrowth(ended);
  announce("grown");
  announce("marks");
  if (isFollowing) goTo(state.last);
  badge.textContent = isFollowing ? "● Live" : "● Live: go to the end";
  grewAt = Date.now();
  return true;
}

async function watch() {
  // A request that fails is only made again later: the reader did not ask for it.
  const grew = !document.hidden && (await catchUp().catch(() => false));
  pause = grew ? SOONEST : Math.min(LATEST, pause * 1.25);
  badge.hidden = Date.now() - grewAt > LIVE_FOR;
  setTimeout(watch, pause);
}

for (const name of ["keydown", "pointerdown", "wheel"]) {
  addEventListener(name, () => {
    touchedAt = Date.now();
  });
}
if (state.mayGrow) setTimeout(watch, pause);
