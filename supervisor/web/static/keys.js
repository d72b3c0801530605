// The keyboard. A link or a button with data-key is pressed by that key.
function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus();
}

// Moves to the nearest of the stops after or before where the keyboard is.
function step(by, stops = $$("[data-step]")) {
  const here = document.activeElement, side = by > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const found = (by > 0 ? stops : stops.reverse()).find(stop => here.compareDocumentPosition(stop) & side);
  if (found) focusOn(found);
  if (found?.matches("summary")) found.scrollIntoView();
}

function comment() {
  if (!$("#draft")) return;
  if (!document.activeElement.matches(ROWS)) step(1, $$(".file[open] :is(.added, .removed)"));
  if (document.activeElement.matches(ROWS)) commentOn(document.activeElement).focus();
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  J: () => step(1, $$(`.file[open] ${ROWS}`)),
  K: () => step(-1, $$(`.file[open] ${ROWS}`)),
  m: comment,
  x: () => document.activeElement.closest("li")?.querySelector("input")?.click(),
  r: () => $("#actions textarea")?.focus(),
  a: () => $("#accept.primary") && send($("#accept").form, {goesOn: true}),
  "/": () => $("#search")?.select() ?? $("#search")?.focus(),
};

document.addEventListener("keydown", event => {
  const {target, key} = event, isTyping = target.matches("input:not([type=checkbox], [type=file]), textarea, select");
  const sends = key === "Enter" && (event.metaKey || event.ctrlKey);
  if (target.matches(".lines textarea") && (sends || key === "Escape")) return focusOn(target.parentNode);
  if (sends) return target.form?.requestSubmit();
  if (key === "Escape" && isTyping) return target.blur();
  if (event.metaKey || event.ctrlKey || event.altKey || isTyping || $("#keys").open) return;
  if (event.repeat && !"jkJK".includes(key)) return; // a key that is held down accepts nothing unseen
  const pressed = $$("[data-key]").find(each => each.dataset.key === key);
  if (!pressed && !Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  if (pressed) pressed.click(); else KEYS[key]();
});
document.addEventListener("click", ({target}) => {
  if (target.closest("#show-keys")) $("#keys").showModal();
  if (target.id === "keys") target.close();
  if (target.id === "tick-clean") for (const box of $$("[data-clean]")) box.checked = true;
});
