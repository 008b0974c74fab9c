// What the part of the address after `#` says. No server or log sees it.

function fields() {
  return new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
}

/** @param {"stack" | "revision"} name */
export function chosen(name) {
  return fields().get(name)?.trim() || null;
}

/** @param {{stack: string, revision?: string}} place */
export function linkTo(place) {
  return `#${new URLSearchParams(place)}`;
}

/** Takes a token out of the address, and so out of the browser's history. */
export function takeToken() {
  const rest = fields();
  const token = rest.get("token");
  rest.delete("token");
  if (token !== null) history.replaceState(null, "", `#${rest}`);
  return token;
}
