// Behaviour that every page has: keys, menus, clickable rows, and requests that fail.

import { toast } from "./toast.js";

export const isTyping = (event) =>
  event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])");

export const isPlainKey = (event) =>
  !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping(event));

export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// `data-key` gives a control a key. Listening on the window lets a page's own keys go first.
addEventListener("keydown", (event) => {
  if (event.key === "Escape") all("details.menu[open]").forEach((menu) => (menu.open = false));
  if (!isPlainKey(event) || event.repeat) return;
  const control = all("[data-key]").find((c) => c.dataset.key === event.key && c.checkVisibility());
  if (!control) return;
  event.preventDefault();
  if (isTyping({ target: control })) control.focus();
  else control.click();
});

addEventListener("click", (event) => {
  all("details.menu[open]").forEach((menu) => (menu.open = menu.contains(event.target)));
  const row = event.target.closest("tr.linked");
  if (row && !event.target.closest("a, button, input") && getSelection().isCollapsed) {
    row.querySelector("a").click();
  }
});

addEventListener("change", (event) => {
  if (event.target.name && (!isTyping(event) || event.target.matches("select"))) {
    event.target.closest("form[data-submit-on-change]")?.requestSubmit();
  }
});

addEventListener("htmx:responseError", ({ detail: { xhr } }) => {
  const isMessage = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  toast(isMessage ? xhr.responseText : `The server failed (${xhr.status}). Try again.`, "error");
});

addEventListener("htmx:sendError", ({ detail: { requestConfig } }) => {
  const loss = requestConfig.verb === "get" ? "" : "Not saved: ";
  toast(`${loss}Cuebook cannot be reached. Check that it is running, then try again.`, "error");
});

// The server sends this with `trigger_client_event`, so it shows only once the work is stored.
addEventListener("toast", ({ detail }) => toast(detail.text));
