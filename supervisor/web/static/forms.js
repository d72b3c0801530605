// Sends the forms, and keeps what is typed into them until they are sent.
const typedKey = form => `typed ${form.getAttribute("action")}`;
const isKept = field => field.name && !["file", "checkbox", "hidden"].includes(field.type);

function keepTyped(form) {
  const values = [...form.elements].filter(field => isKept(field) || field.name === "request").map(field => [field.name, field.value]);
  sessionStorage.setItem(typedKey(form), JSON.stringify(Object.fromEntries(values)));
}

function restoreTyped(form) {
  if (form.isRestored) return;
  form.isRestored = true;
  const first = form.id === "add" ? {project: localStorage.getItem("project"), request: crypto.randomUUID()} : {};
  for (const [name, value] of Object.entries(JSON.parse(sessionStorage.getItem(typedKey(form))) ?? first)) {
    const field = form.elements[name];
    if (field && (!field.options || [...field.options].some(option => option.value === value))) field.value = value;
  }
}

async function post(form) {
  const data = new FormData(form), hasFiles = data.getAll("files").some(file => file.name);
  if (!hasFiles) data.delete("files");
  try {
    const response = await fetch(form.getAttribute("action"), {method: "POST", headers: key(), body: hasFiles ? data : new URLSearchParams(data)});
    return {...await response.json(), ok: response.ok};
  } catch {
    const advice = form.id === "add" ? "Try again: that makes no second card." : "See whether it was done before you try again.";
    return {message: `The dashboard did not answer. ${advice}`};
  }
}

async function send(form, {goesOn = false} = {}) {
  const button = $$("button", form).findLast(each => each.type === "submit"), next = $("#next") ?? $("#home");
  const question = button.id === "accept" && readDraft().length ? "Accept it, and drop your comments on its lines?" : form.dataset.confirm;
  if (button.ariaDisabled || (question && !confirm(question))) return;
  button.ariaDisabled = "true";
  // A card that is dealt with loses its place among those that need you, so the address keeps the one after it.
  if (next.dataset.card) setAddress({next: next.dataset.card});
  const answer = await post(form), complaint = $(".error", document.getElementById(form.id) ?? form);
  button.ariaDisabled = null;
  if (complaint) complaint.textContent = answer.ok ? "" : answer.message;
  if (answer.proposal) {
    form.elements.agreed.value = $("#proposal pre").textContent = answer.proposal;
    $("#proposal").hidden = false;
    return;
  }
  if (answer.ok || !complaint) toast(answer.message);
  if (answer.ok) {
    (document.getElementById(form.id) ?? form).reset();
    sessionStorage.removeItem(typedKey(form));
    if (form.id === "reject-form" || (button.id === "accept" && !answer.went_back)) clearDraft();
    if (answer.project) localStorage.setItem("project", answer.project);
  }
  const address = answer.go ?? (goesOn && answer.ok && !answer.went_back && next.href);
  if (!address) return wake();
  sessionStorage.setItem("toast", answer.message);
  location.assign(address);
}

function find(form) {
  setAddress({...Object.fromEntries(new FormData(form)), from: ""});
  stamp = "";
  wake();
}

document.addEventListener("submit", event => {
  event.preventDefault();
  if (event.target.id === "find") step(1); else send(event.target);
});
document.addEventListener("input", ({target: {form}}) => form && (form.id === "find" ? find(form) : keepTyped(form)));
