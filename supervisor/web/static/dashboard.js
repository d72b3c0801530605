// Keeps a page current, and sends its forms. It polls, since a browser allows only six open streams to one server,
// and a morning's review has more tabs than that. A hidden tab asks for nothing.
"use strict";
const POLL_MS = 1000, TIMEOUT_MS = 10000, TOAST_MS = 5000;
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const rendered = new Map($$("[data-live]").map(region => [region.id, region.innerHTML]));
let stamp = $("main").dataset.stamp, cursor = "", wake = () => {}, toastTimer;

class Refusal extends Error {}
const parsed = html => new DOMParser().parseFromString(html, "text/html");
const key = () => ({"x-meerkat-key": localStorage.getItem("key") ?? ""}); // shell.js stores it

async function get(url, headers = {}) {
  const response = await fetch(url, {headers: {...headers, ...key()}, signal: AbortSignal.timeout(TIMEOUT_MS)});
  if (!response.ok) throw new Refusal($("#refusal", parsed(await response.text()))?.textContent ?? response.statusText);
  return response;
}

async function refreshRegions() {
  const response = await get(location.href, {"x-stamp": stamp});
  if (response.status === 204) return;
  const page = parsed(await response.text());
  stamp = $("main", page).dataset.stamp;
  document.title = page.title;
  for (const fresh of $$("[data-live]", page)) {
    if (rendered.get(fresh.id) === fresh.innerHTML) continue;
    rendered.set(fresh.id, fresh.innerHTML);
    replace(document.getElementById(fresh.id), fresh);
  }
}

// What the user has typed, and where the keyboard is, outlast the change.
function replace(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  const typed = $$("textarea", region).map(field => [field.id, field.value]);
  region.replaceChildren(...fresh.childNodes);
  for (const [id, value] of typed) Object.assign(document.getElementById(id) ?? {}, {value});
  if (focused) document.getElementById(focused)?.focus({preventScroll: true});
}

async function refreshTranscript() {
  const log = $("#transcript");
  if (!log) return;
  const news = await (await get(`${log.dataset.source}?${new URLSearchParams({cursor})}`)).json();
  const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  cursor = news.cursor;
  log.append(...news.lines.map(text => Object.assign(document.createElement("div"), {
    textContent: text + "\n",
    className: {"──": "heading", "[…": "heading", "> ": "tool", "! ": "trouble"}[text.slice(0, 2)] ?? "",
  })));
  for (const old of [...log.children].slice(0, -news.keep)) old.remove();
  if (follows) log.scrollTop = log.scrollHeight;
}

async function keepCurrent() {
  for (let currentAt = new Date(), isFirst = true; ; isFirst = false) {
    const woken = new Promise(resolve => { wake = resolve; });
    try {
      if (isFirst || !document.hidden) {
        await refreshTranscript();
        await refreshRegions();
        currentAt = new Date();
        $("#offline").hidden = true;
      }
    } catch (error) {
      const cause = error instanceof Refusal ? error.message : "Is the supervisor running?";
      const time = currentAt.toTimeString().slice(0, 8); // by the 24-hour clock, as the server writes times
      const words = `Connection lost. This page is as of ${time}, and keeps trying. ${cause}`;
      if ($("#offline").textContent !== words) $("#offline").textContent = words;
      $("#offline").hidden = false;
    }
    setTimeout(wake, POLL_MS);
    await woken;
  }
}

function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").replaceChildren(), TOAST_MS + 40 * text.length);
}

async function send(form) {
  const button = $("button", form), complaint = $(".error", form);
  if (button.ariaDisabled || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
  button.ariaDisabled = "true";
  // A card that is dealt with loses its place among those that need you, so the address keeps the one after it.
  if ($("#next")) history.replaceState(null, "", `?${new URLSearchParams({next: $("#next").dataset.card})}`);
  let answer = {message: "The dashboard did not answer. See whether it was done before you try again."}, ok = false;
  try {
    const body = new URLSearchParams(new FormData(form));
    const response = await fetch(form.action, {method: "POST", headers: key(), body});
    [answer, ok] = [await response.json(), response.ok];
  } catch { /* said above */ }
  button.ariaDisabled = null;
  if (complaint) complaint.textContent = ok ? "" : answer.message;
  if (ok || !complaint) toast(answer.message);
  if (ok) form.reset();
  if (answer.go) location.assign(answer.go); else wake();
}

async function showMore(button) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    const lines = parsed(await (await get(button.dataset.more)).text()).body;
    const hadFocus = document.activeElement === button, next = $("button", lines);
    button.replaceWith(...lines.childNodes);
    if (hadFocus) next?.focus({preventScroll: true});
  } catch (error) {
    button.ariaDisabled = null;
    toast(error.message);
  }
}

function step(by) {
  const stops = $$("[data-step]");
  stops[Math.max(0, stops.indexOf(document.activeElement) + by)]?.focus();
}

document.addEventListener("submit", event => { event.preventDefault(); send(event.target); });
document.addEventListener("click", event => event.target.dataset.more && showMore(event.target));
document.addEventListener("toggle", ({target}) => {
  const first = target.open && $(".lines > .more:first-child", target);
  if (first) showMore(first);
}, true);
document.addEventListener("keydown", event => {
  if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) return event.target.form?.requestSubmit();
  if (event.metaKey || event.ctrlKey || event.altKey || event.target.matches("input, textarea, select")) return;
  if (event.key === "j" || event.key === "k") step(event.key === "j" ? 1 : -1);
  else $$("[data-key]").find(link => link.dataset.key === event.key)?.click();
});
document.addEventListener("visibilitychange", () => wake());
keepCurrent();
