// The list of stacks, the token, and which stack is shown.

import { Refused, list, sleep } from "./api.js";
import { byId, html, plural } from "./dom.js";
import { follow } from "./stack.js";

const MOST_STACKS = 5000;

/** @type {import("./api.js").Summary[]} */
let stacks = [];
let drawn = "";
/** @type {{name: string, stop: AbortController} | null} */
let shown = null;

function chosen() {
  return new URLSearchParams(location.hash.slice(1)).get("stack") ?? shown?.name ?? stacks[0]?.stack;
}

function draw() {
  const name = chosen();
  if (name && name !== shown?.name) {
    shown?.stop.abort();
    shown = { name, stop: new AbortController() };
    document.title = `${name} · sinter`;
    void follow(name, shown.stop.signal);
  }
  if (!name) byId("notice").textContent = "There are no stacks yet.";

  const wanted = byId("find-stack").value.toLowerCase();
  const rows = stacks
    .filter(({ stack }) => stack.toLowerCase().includes(wanted))
    .map(({ stack, outcome, resources }) => ({ stack, state: outcome ?? "running", resources }));
  // Drawing the same again would take the focus and the selection away.
  const picture = JSON.stringify([name, rows]);
  if (picture === drawn) return;
  drawn = picture;
  const links = rows.map(({ stack, state, resources }) => {
    const summary = html("small", "", `${state} · ${plural(resources, "resource")}`);
    const link = html("a", state, html("span", "dot"), html("b", "", stack), summary);
    link.setAttribute("href", `#${new URLSearchParams({ stack })}`);
    if (stack === name) link.setAttribute("aria-current", "page");
    return link;
  });
  byId("stacks").replaceChildren(...links);
}

/** @param {string} token */
function keep(token) {
  // Anything else could not be sent in a header, and is no token.
  sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
}

async function logIn() {
  shown?.stop.abort();
  shown = null;
  byId("stack").hidden = true;
  byId("notice").textContent = "";
  if (sessionStorage.getItem("token")) byId("login-hint").textContent = "That token is not valid.";
  byId("login").hidden = false;
  byId("token").focus();
  await new Promise((submitted) => byId("login").addEventListener("submit", submitted, { once: true }));
  keep(byId("token").value);
  byId("token").value = "";
  byId("login").hidden = true;
}

/** A link may carry the token after `#`, which no server or log sees. */
function takeTokenFromLink() {
  const fragment = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const token = fragment.get("token");
  if (token === null) return;
  keep(token);
  fragment.delete("token");
  history.replaceState(null, "", `#${fragment}`);
}

byId("login").addEventListener("submit", (event) => event.preventDefault());
byId("find-stack").addEventListener("input", draw);
addEventListener("hashchange", draw);
takeTokenFromLink();

for (;;) {
  try {
    stacks = (await list("stacks", "stacks", MOST_STACKS)).items;
    draw();
    await sleep(1500);
  } catch (error) {
    if (!(error instanceof Refused) || error.status !== 401) throw error;
    await logIn();
  }
}
