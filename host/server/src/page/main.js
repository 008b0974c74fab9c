// The token, and which stack is shown.

import { chosen, takeToken } from "./address.js";
import { PAUSE, Refused, get, showLink, sleep } from "./api.js";
import { byId } from "./dom.js";
import { Sidebar } from "./sidebar.js";
import { follow } from "./stack.js";

const MOST_STACKS = 5000;

/** All that is read with one token. */
let session = new AbortController();

function begin() {
  session.abort();
  session = new AbortController();
  const { signal } = session;
  byId("login").hidden = byId("stack").hidden = true;
  byId("notice").textContent = "Loading…";

  const sidebar = new Sidebar(signal);
  /** @type {{name: string, stop: AbortController} | null} */
  let shown = null;
  /** What an address without a stack shows. It stays the same for as long as that stack is there. */
  let home = "";
  let listed = false;
  const route = () => {
    const name = chosen("stack") ?? home;
    if (name !== shown?.name) {
      shown?.stop.abort();
      shown = { name, stop: new AbortController() };
      document.title = name ? `${name} · sinter` : "sinter";
      byId("stack").hidden = true;
      byId("notice").textContent = `Loading${name && ` ${name}`}…`;
      sidebar.choose(name);
      if (name) follow(name, sidebar, AbortSignal.any([signal, shown.stop.signal])).catch(end);
    }
    if (!name && listed) byId("notice").textContent = "There are no stacks yet.";
  };
  const list = async () => {
    for (;;) {
      /** @type {{stacks: import("./api.js").Summary[], next: string | null}} */
      const { stacks, next } = await get(`stacks?limit=${MOST_STACKS}`, signal);
      listed = true;
      if (!stacks.some(({ stack }) => stack === home)) home = stacks[0]?.stack ?? "";
      sidebar.show(stacks, next !== null);
      route();
      await sleep(2 * PAUSE, signal);
    }
  };
  addEventListener("hashchange", route, { signal });
  route();
  list().catch(end);
}

/** @param {unknown} error why a loop has ended */
function end(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  session.abort();
  showLink("");
  byId("stack").hidden = true;
  document.title = "sinter";
  const needsToken = error instanceof Refused && error.status === 401;
  byId("notice").textContent = needsToken ? "" : `The page has stopped. ${error}`;
  if (!needsToken) throw error;
  if (sessionStorage.getItem("token")) byId("login-hint").textContent = "That token is not valid.";
  byId("login").hidden = false;
  byId("token").focus();
}

/** @param {string | null} token */
function logIn(token) {
  // Anything else could not be sent in a header, and is no token.
  if (token !== null) sessionStorage.setItem("token", token.trim().replace(/[^!-~]/g, "?"));
  begin();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  logIn(byId("token").value);
  byId("token").value = "";
});
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token !== null) logIn(token);
});
logIn(takeToken());
