// Every form is sent once, with a CSRF token that outlives signing in again.

import { keepDrafts } from "./form-drafts.js";

// The server acts once on requests that share this key and their fields.
let key;

function renewKey() {
  key = crypto.getRandomValues(new Uint32Array(4)).join("-");
}

// Signing in changes the token, so the one that the page was made with may be out of date.
export const csrfToken = () => document.cookie.match(/(?:^|; )cuebook_csrf=(\w+)/)?.[1] ?? "";

// For a page's own scripts: `sendOnce((submission) => post(path, { ...fields, submission }))`.
export const sendOnce = (send) => send(key).finally(renewKey);

renewKey();
addEventListener("pageshow", ({ persisted }) => persisted && renewKey());

// The second click of a double click can land on the page that the first one led to.
addEventListener(
  "click",
  (event) => {
    const button = event.target.closest("button");
    if (event.detail > 1 && button?.form && button.type === "submit") event.preventDefault();
  },
  { capture: true },
);

addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat && event.target.matches("input, button")) {
    event.preventDefault();
  }
});

addEventListener(
  "submit",
  (event) => {
    if (event.target.ariaBusy !== "true") return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

addEventListener("formdata", ({ target: form, formData }) => {
  if (form.method !== "post" || !formData.has("csrfmiddlewaretoken")) return;
  formData.set("csrfmiddlewaretoken", csrfToken());
  formData.set("submission", key);
});

addEventListener("htmx:confirm", (event) => {
  const { verb, elt } = event.detail;
  if (verb === "post" && elt.matches(".htmx-request")) event.preventDefault();
});

addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.verb !== "post") {
    delete detail.parameters.submission;
    return;
  }
  detail.headers["X-CSRFToken"] = csrfToken();
  detail.parameters.submission = key;
});

addEventListener("htmx:beforeOnLoad", ({ detail: { xhr, requestConfig } }) => {
  const isPost = requestConfig.verb === "post";
  // A job that ends reloads its page too, whatever is being typed there.
  const leaves = xhr.getResponseHeader("HX-Redirect") || xhr.getResponseHeader("HX-Refresh");
  if (leaves) keepDrafts(isPost ? requestConfig.elt : undefined);
  else if (isPost) renewKey();
});

addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented || form.method !== "post") return;
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) event.preventDefault();
  else keepDrafts(form);
});
