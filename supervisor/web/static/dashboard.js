// Keeps a page current. It polls, since a browser allows only six open streams to one server,
// and a morning's review has more tabs than that. A hidden tab asks for nothing.
"use strict";
const POLL_MS = 1000, TIMEOUT_MS = 10000, TOAST_MS = 5000;
const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const rendered = new Map($$("[data-live]").map(region => [region.id, region.innerHTML]));
const ticks = new Map(); // also of the rows that a search hides
let stamp = $("main").dataset.stamp, cursor = "", wake = () => {}, toastTimer;

class Refusal extends Error {}
class SignedOut extends Refusal {}
const element = (name, properties) => Object.assign(document.createElement(name), properties);
const parsed = html => new DOMParser().parseFromString(html, "text/html");
const key = () => ({"x-meerkat-key": localStorage.getItem("key") ?? ""}); // shell.js stores it

async function get(url, headers = {}) {
  const response = await fetch(url, {headers: {...headers, ...key()}, signal: AbortSignal.timeout(TIMEOUT_MS)});
  const Fault = response.status === 401 ? SignedOut : Refusal;
  if (!response.ok) throw new Fault($("#refusal", parsed(await response.text()))?.textContent ?? response.statusText);
  return response;
}

async function refreshRegions() {
  const {search} = location, response = await get(location.href, {"x-stamp": stamp});
  if (response.status === 204) return;
  const page = parsed(await response.text());
  if (search !== location.search) return; // the user has typed on
  stamp = $("main", page).dataset.stamp;
  document.title = page.title;
  for (const fresh of $$("[data-live]", page)) {
    if (rendered.get(fresh.id) === fresh.innerHTML) continue;
    rendered.set(fresh.id, fresh.innerHTML);
    replace(document.getElementById(fresh.id), fresh);
  }
  $("#home").href = $("#home", page).getAttribute("href");
  decorate();
}

// What the user has typed, ticked or chosen, and where the keyboard is, outlast the change.
function replace(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  for (const box of $$(".tick input", region)) ticks.set(box.id, box.checked);
  const fields = $$("textarea[id], input[id], .error", region), forms = fields.map(field => field.closest("form"));
  region.replaceChildren(...fresh.childNodes);
  for (const [index, field] of fields.entries()) {
    const form = document.getElementById(forms[index]?.id);
    (field.id ? document.getElementById(field.id) : form && $(".error", form))?.replaceWith(field);
  }
  for (const box of $$(".tick input", region)) box.checked = ticks.get(box.id);
  if (focused) document.getElementById(focused)?.focus({preventScroll: true});
}

async function refreshTranscript() {
  const log = $("#transcript");
  if (!log) return;
  const news = await (await get(`${log.dataset.source}?${new URLSearchParams({cursor})}`)).json();
  const follows = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  cursor = news.cursor;
  log.append(...news.lines.map(text => element("div", {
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
      const words = error instanceof SignedOut ? cause : `Connection lost. This page is as of ${time}, and keeps trying. ${cause}`;
      if ($("#offline").textContent !== words) $("#offline").textContent = words;
      $("#offline").hidden = false;
    }
    setTimeout(wake, POLL_MS);
    await woken;
  }
}

function setAddress(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  history.replaceState(null, "", location.pathname + (query.size ? `?${query}` : ""));
}

function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("#toast").replaceChildren(), TOAST_MS + 40 * text.length);
}
