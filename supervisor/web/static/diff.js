// Fetches the rest of a diff, and puts warnings and the user's comments at their lines.
const ROWS = ".block > :not(.twin)";
const draftKey = () => `comments ${$(".card").dataset.card}`;
const readDraft = () => JSON.parse(localStorage.getItem(draftKey())) ?? [];
const fileOf = path => $$(".file").find(file => file.dataset.path === path);
const isSamePlace = (one, other) => ["view", "path", "line", "is_removed"].every(name => one[name] === other[name]);
let isLoading = false;

function placeOf(row) {
  const is_removed = row.className === "removed", line = Number(row.children[is_removed ? 0 : 1].textContent);
  // A removed line's number depends on which round it is compared with.
  const view = $("#diff-head").dataset.commit + (is_removed && $("[aria-current]")?.textContent || "");
  return {view, path: row.closest(".file").dataset.path, line, is_removed, code: [...row.children[2].textContent].slice(1, 400).join("")};
}

function saveComment(place, text) {
  const draft = readDraft().filter(each => !isSamePlace(each, place));
  if (text.trim()) draft.push({...place, text});
  if (draft.length) localStorage.setItem(draftKey(), JSON.stringify(draft)); else localStorage.removeItem(draftKey());
  listDraft();
}

function clearDraft() {
  localStorage.removeItem(draftKey());
  for (const field of $$(".lines textarea")) field.remove();
  listDraft();
}

function commentOn(row) {
  const place = placeOf(row), known = $("textarea", row);
  if (known) return known;
  const value = readDraft().find(each => isSamePlace(each, place))?.text ?? "";
  const field = element("textarea", {value, ariaLabel: `Comment on ${place.path}, line ${place.line}`, placeholder: "It goes to the agent when you send the card back"});
  field.oninput = () => saveComment(place, field.value);
  field.onblur = () => field.value.trim() || setTimeout(() => field.remove());
  return row.appendChild(field);
}

function listDraft() {
  const draft = readDraft(), list = $("#draft"), text = JSON.stringify(draft);
  if (!list) return;
  $("#reject-form").elements.comments.value = text;
  const shows = text + $("#diff-head")?.dataset.commit;
  if (list.shows === shows) return;
  list.shows = shows;
  $("#reject").textContent = "Send back" + (draft.length ? ` with ${draft.length} comment${draft.length > 1 ? "s" : ""}` : "");
  list.replaceChildren(...draft.map(comment => {
    const item = element("li"), words = element("span"), place = `${comment.path}:${comment.line}`;
    const isOutdated = !comment.view.startsWith($("#diff-head")?.dataset.commit);
    words.append(element("code", {textContent: place}), isOutdated ? " (of an earlier commit) " : " ", comment.text);
    item.append(words, element("button", {type: "button", textContent: "×", ariaLabel: `Drop the comment on ${place}`, onclick() {
      saveComment(comment, "");
      $$(".lines textarea").find(field => isSamePlace(placeOf(field.parentNode), comment))?.remove();
    }}));
    return item;
  }));
}

function rowAt(file, line, isRemoved = false) {
  return $$(ROWS, file).find(row => (row.className === "removed") === isRemoved && row.children[isRemoved ? 0 : 1].textContent === String(line));
}

function decorateDiff() {
  for (const warning of $$("template.placed")) {
    const file = fileOf(warning.dataset.path), row = file && rowAt(file, warning.dataset.line);
    warning.copy ??= warning.content.firstElementChild.cloneNode(true);
    if (row) row.append(warning.copy); else if (file) $(".lines", file).prepend(warning.copy);
  }
  const current = $$("template.placed").map(warning => warning.copy);
  for (const banner of $$(".lines .banner")) if (!current.includes(banner)) banner.remove();
  for (const comment of $("#draft") ? readDraft() : []) {
    const file = fileOf(comment.path), row = file && rowAt(file, comment.line, comment.is_removed);
    if (row && isSamePlace(placeOf(row), comment)) commentOn(row);
  }
  listDraft();
  document.body.classList.toggle("one-column", "oneColumn" in localStorage);
  $("#sides")?.setAttribute("aria-pressed", !("oneColumn" in localStorage));
  if (document.readyState === "complete") loadOpenFiles();
}

async function loadOpenFiles() {
  if (isLoading) return;
  isLoading = true;
  for (let button; (button = $("details[open] .whole:not([data-tried])"));) {
    button.dataset.tried = "";
    await showMore(button);
  }
  isLoading = false;
}

async function showMore(button) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    const lines = parsed(await (await get(button.dataset.more)).text()).body;
    const hadFocus = document.activeElement === button, next = $("button", lines) ?? $(ROWS, lines);
    button.replaceWith(...lines.childNodes);
    if (hadFocus && next) focusOn(next);
    decorateDiff();
  } catch (error) {
    button.ariaDisabled = null;
    toast(error.message);
  }
}

document.addEventListener("toggle", ({target}) => {
  const whole = target.open && target.isOpenedByUser && $(".whole", target);
  if (whole) showMore(whole);
}, true);
document.addEventListener("click", ({target}) => {
  const more = target.closest("[data-more]"), link = target.closest("#files a");
  if (target.closest("summary")) target.closest("details").isOpenedByUser = true;
  if (more) showMore(more);
  else if (link) Object.assign($(link.hash), {isOpenedByUser: true, open: true});
  else if (target.matches(`${ROWS} > i`) && $("#draft")) commentOn(target.parentNode).focus();
  else if (target.id === "sides") {
    if ("oneColumn" in localStorage) localStorage.removeItem("oneColumn"); else localStorage.setItem("oneColumn", "");
    decorateDiff();
  }
});
window.addEventListener("storage", () => { // another tab has changed the draft
  if (!$(".card")) return;
  for (const field of $$(".lines textarea")) {
    const comment = readDraft().find(each => isSamePlace(each, placeOf(field.parentNode)));
    if (comment) field.value = comment.text; else if (field.value) field.remove();
  }
  decorateDiff();
});
