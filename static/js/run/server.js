// Requests about this run. A failure becomes an error whose message can be shown as it is.

import { csrfToken } from "../forms.js";
import { main, state } from "./state.js";

const base = new URL(main.dataset.address, location);
const UNREACHABLE = "Cuebook cannot be reached. Check that it is running, then try again.";
const SIGNED_OUT =
  "You are signed out. Sign in again in a new tab, then try again here. What you entered is kept.";
// Browsers finish a request after its page has gone, but only up to 64 KB of them in all.
const KEPT_ALIVE = 30_000;

async function send(url, options) {
  const headers = { "X-CSRFToken": csrfToken(), "HX-Request": "true" };
  const response = await fetch(url, { headers, ...options }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  if (response.status === 401) throw new Error(SIGNED_OUT);
  const isMessage = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isMessage ? await response.text() : `The server failed (${response.status}).`);
}

export async function getHtml(path, parameters = {}) {
  const url = new URL(path, base);
  const page = new URLSearchParams(location.search);
  const kept = { replay: state.replay, q: page.get("q"), raw: page.get("raw") };
  for (const [name, value] of Object.entries({ ...kept, ...parameters })) {
    if (value !== null) url.searchParams.set(name, value);
  }
  return (await send(url)).text();
}

export async function post(path, fields = {}) {
  const body = new URLSearchParams(fields);
  const options = { method: "POST", body, keepalive: body.toString().length < KEPT_ALIVE };
  return (await send(new URL(path, base), options)).json();
}

export function elementOf(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}
