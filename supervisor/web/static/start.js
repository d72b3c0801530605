// What a page needs once it is drawn, and again whenever a part of it has been replaced.
function decorate() {
  $$("form[id][action]").forEach(restoreTyped);
  for (const text of $$(".prose")) if (text.scrollHeight > text.clientHeight) text.tabIndex = 0;
  if ($(".card")) decorateDiff();
}

if ("toast" in sessionStorage) toast(sessionStorage.getItem("toast"));
sessionStorage.removeItem("toast");
document.addEventListener("visibilitychange", () => wake());
window.addEventListener("load", () => setTimeout(loadOpenFiles));
decorate();
keepCurrent();
