// The server renders every message. This sends what the person does, and swaps in what changes.

const chat = document.getElementById("chat");
const thread = document.getElementById("thread");
const composer = document.getElementById("composer");
const errorNotice = document.getElementById("error");
const offlineNotice = document.getElementById("offline");
const { prefix, csrf, conversation, model: chosenModel } = chat.dataset;

const RETRY_MS = 2000;
const draftKey = `draft ${prefix} ${conversation ?? "new"}`;

async function post(path, body = {}) {
  const headers = { "content-type": "application/json", ...(csrf && { "x-csrf-token": csrf }) };
  const response = await fetch(prefix + path, { method: "POST", headers, body: JSON.stringify(body) });
  if (!response.ok) throw await failure(response);
  return response;
}

async function failure(response) {
  const text = await response.text();
  if (response.headers.get("content-type") === "application/json") return new Error(JSON.parse(text).error);
  return new Error(parse(text).querySelector(".card p")?.textContent ?? `That failed (HTTP ${response.status}).`);
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** Turns one of our messages into nodes, with the parts in backticks as code. */
const withCode = (text) =>
  text.split("`").map((piece, place) => (place % 2 ? Object.assign(document.createElement("code"), { textContent: piece }) : piece));

/** Runs `action` with `control` disabled, and says why if it fails. */
async function attempt(control, action) {
  errorNotice.hidden = control.disabled = true;
  try {
    await action();
    reconnect();
  } catch (error) {
    errorNotice.replaceChildren(...withCode(error instanceof TypeError ? "The connection broke. Try again." : error.message));
    errorNotice.hidden = false;
  } finally {
    control.disabled = false;
  }
}

async function sendMessage(message) {
  const { model, tools } = composer.elements;
  const request = { conversation_id: conversation, message, model: model?.value, uses_tools: tools.checked };
  const { id } = await (await post("/say", request)).json();
  if (message) {
    composer.elements.message.value = "";
    sessionStorage.removeItem(draftKey);
  }
  if (conversation) scrollTo(0, document.body.scrollHeight);
  else location.assign(`${prefix}/c/${id}`);
}

/** The commands that were run by a click on this page, until that click has been passed on. */
const clicked = new Set();

/** Runs a command. Its own stream is closed, since the thread shows the run and a browser has few connections. */
async function run(commandId) {
  clicked.add(commandId);
  const response = await post("/api/mcp/agent/execute-command", { commandId });
  await response.body.cancel();
}

/** Gives the gateway's approval of exactly the call that a card shows. */
async function approve(commandId) {
  const link = document.querySelector(`#command-${commandId} a[data-call]`);
  const body = new URLSearchParams({ csrf, decision: "approve", call: link.dataset.call });
  const response = await fetch(link.href, { method: "POST", body, redirect: "manual" });
  if (response.type !== "opaqueredirect") throw await failure(response);
}

/** Passes on each click on Run as an approval, where this person may give it. */
function approveClickedCommands() {
  for (const button of thread.querySelectorAll("[data-action=approve]")) {
    const { command } = button.closest("[data-command]").dataset;
    if (clicked.delete(command)) attempt(button, () => approve(command));
  }
}

const followUp = async (id, kind) => (await (await post(`/commands/${id}/follow`, kind)).json()).id;

const actions = {
  run,
  approve,
  cancel: (id) => post(`/commands/${id}/cancel`),
  retry: async (id) => run(await followUp(id, "retry")),
  confirm: async (id) => run(await followUp(id, "confirm")),
  propose: (id) => followUp(id, "retry"),
  edit(id) {
    const card = document.getElementById(`command-${id}`);
    for (const part of card.querySelectorAll(":scope > :is(.editor, .actions)")) part.hidden = !part.hidden;
    card.querySelector("textarea").focus();
  },
  again: () => sendMessage(),
  stop: () => post(`/c/${conversation}/stop`),
  async delete() {
    if (!confirm("Delete this conversation and its results?")) return;
    await post(`/c/${conversation}/delete`);
    location.assign(`${prefix}/`);
  },
};

chat.addEventListener("click", (event) => {
  const button = event.target.closest("[data-action]");
  // The second click of a double click could land on a button that has only just appeared.
  if (!button || event.detail > 1) return;
  const card = button.closest("[data-command]");
  attempt(button, () => actions[button.dataset.action](card?.dataset.command));
});

chat.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.role === "search") return;
  event.preventDefault();
  const id = form.closest("[data-command]")?.dataset.command;
  attempt(submitter, () => (id ? followUp(id, { edit: form.elements.arguments.value }) : sendMessage(form.elements.message.value)));
});

composer.elements.message.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  composer.elements.send.click();
});

/** Each element's HTML as the server sent it, before anyone opened an editor in it or scrolled it. */
const rendered = new Map();

/** Makes `old` like `fresh`. A card that has not changed is not even moved, which would take its focus. */
function update(old, fresh, unchanged) {
  old.ariaBusy = fresh.ariaBusy;
  for (const child of [...old.children]) if (!unchanged.has(child.id)) child.remove();
  let next = old.firstElementChild;
  for (const child of [...fresh.children]) {
    if (child.id && child.id === next?.id) next = next.nextElementSibling;
    else old.insertBefore(child, next);
  }
}

function show(html) {
  const fresh = parse(html).body.firstElementChild;
  const old = document.getElementById(fresh.id);
  if (rendered.get(fresh.id) === html) return;
  rendered.set(fresh.id, html);
  const unchanged = new Set();
  for (const card of fresh.querySelectorAll(".command")) {
    if (rendered.get(card.id) === card.outerHTML) unchanged.add(card.id);
    rendered.set(card.id, card.outerHTML);
  }
  if (old) update(old, fresh, unchanged);
  else thread.append(fresh);
}

let events;
/** The timer that shows the warning, unless the stream opens first. */
let warning;

/** Follows the thread. A browser gives up on a stream that a proxy has answered with an error. */
function connect() {
  events = new EventSource(`${prefix}/c/${conversation}/events`);
  events.onopen = () => {
    warning = clearTimeout(warning);
    offlineNotice.hidden = true;
  };
  events.onmessage = ({ data }) => {
    const isAtEnd = scrollY + innerHeight > document.body.scrollHeight - 80;
    JSON.parse(data).forEach(show);
    approveClickedCommands();
    if (isAtEnd) scrollTo(0, document.body.scrollHeight);
  };
  events.onerror = () => {
    warning ??= setTimeout(() => (offlineNotice.hidden = false), RETRY_MS);
    setTimeout(reconnect, RETRY_MS);
  };
}

function reconnect() {
  if (events?.readyState === EventSource.CLOSED) connect();
}

/** Puts the choice of models in the place of the warning, once the model server is back. */
async function awaitModels(notice) {
  const html = await fetch(`${prefix}/models`, { redirect: "manual" }).then((response) => response.text(), () => "");
  const picker = parse(html).querySelector("select[name=model]");
  if (!picker) return void setTimeout(awaitModels, RETRY_MS, notice);
  for (const option of picker.options) if (option.value === chosenModel) option.selected = true;
  composer.querySelector(".options").prepend(picker);
  notice.remove();
}

const narrow = matchMedia("(max-width: 52rem)");
const foldList = () => (document.getElementById("list").open = !narrow.matches || location.hash === "#list");
narrow.addEventListener("change", foldList);
foldList();

composer.elements.message.value ||= sessionStorage.getItem(draftKey) ?? "";
composer.elements.message.addEventListener("input", ({ target }) => sessionStorage.setItem(draftKey, target.value));
for (const notice of document.querySelectorAll("#no-models")) setTimeout(awaitModels, RETRY_MS, notice);

if (thread) {
  for (const element of thread.querySelectorAll(".message, .command")) rendered.set(element.id, element.outerHTML);
  connect();
  if (!location.hash) scrollTo(0, document.body.scrollHeight);
}
