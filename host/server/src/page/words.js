// Numbers, times and names as a person reads them.

/** @param {number} count */
export function digits(count) {
  return count.toLocaleString("en");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun) {
  return `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  if (milliseconds < 1000) return `${Math.round(milliseconds)} ms`;
  if (milliseconds < 60000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${Math.floor(milliseconds / 60000)} min ${Math.floor(milliseconds / 1000) % 60} s`;
}

/** @param {string} time in RFC 3339 */
export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/**
 * Fits a path into so many letters. Paths differ in any of their parts, so each keeps its start and its end.
 * @param {string} path
 * @param {number} letters
 */
export function shorten(path, letters) {
  const parts = path.split("/").map((part) => [...part]);
  /** @param {number} most */
  const length = (most) => parts.reduce((sum, part) => sum + Math.min(part.length, most) + 1, -1);
  let most = letters;
  while (most > 3 && length(most) > letters) most -= 1;
  const head = Math.floor((most - 1) / 2);
  const cut = parts.map((part) => (part.length > most ? [...part.slice(0, head), "…", ...part.slice(head + 1 - most)] : part));
  const all = [...cut.map((part) => part.join("")).join("/")];
  return (all.length > letters ? ["…", ...all.slice(1 - letters)] : all).join("");
}
