// Fetches the page at this address with the browser's key, and writes it into the document. The request is synchronous
// so that the page is part of the first load: the browser then restores the scroll position and forms as for any page.
"use strict";
try {
  const {issued} = document.currentScript.dataset, address = new URL(location.href), request = new XMLHttpRequest();
  document.currentScript.remove();
  if (issued) localStorage.setItem("key", issued);
  request.open("GET", address, false); // with any ticket, so that a refusal can say that the link was used
  request.setRequestHeader("x-meerkat-key", localStorage.getItem("key") ?? "");
  if (address.searchParams.has("ticket")) {
    address.searchParams.delete("ticket");
    history.replaceState(null, "", address);
  }
  request.send();
  // A transcript is JSON that holds an agent's words, and must never be parsed as HTML.
  if (request.getResponseHeader("content-type").startsWith("text/html")) document.write(request.responseText);
  else document.write("<plaintext>", request.responseText);
} catch (error) {
  document.write("<plaintext>", `The page did not load. Is the supervisor running, and may this site store data? ${error}`);
}
