// Finds resources by a part of their paths, and steps through the matches.

import { byId, fill } from "./dom.js";
import { digits } from "./words.js";

export class Search {
  /** @type {string[]} */
  #names = [];
  /** @type {string[]} */
  #matches = [];
  #current = "";
  #field = byId("find-resource");
  #onChoose;
  #onMatches;

  /**
   * @param {(name: string) => void} onChoose
   * @param {(matches: Set<string> | null) => void} onMatches null while nothing is searched for
   * @param {AbortSignal} signal
   */
  constructor(onChoose, onMatches, signal) {
    this.#onChoose = onChoose;
    this.#onMatches = onMatches;
    this.#field.value = "";
    const begin = () => {
      this.among(this.#names);
      this.#go(this.#matches.find((name) => name.toLowerCase() === this.#wanted) ?? this.#matches[0]);
    };
    /** @param {KeyboardEvent} event */
    const press = ({ key, shiftKey }) => key === "Enter" && this.#step(shiftKey ? -1 : 1);
    this.#field.addEventListener("input", begin, { signal });
    this.#field.addEventListener("keydown", press, { signal });
    byId("previous-match").addEventListener("click", () => this.#step(-1), { signal });
    byId("next-match").addEventListener("click", () => this.#step(1), { signal });
  }

  /** @param {string[]} names */
  among(names) {
    const wanted = this.#wanted;
    this.#names = names;
    this.#matches = wanted ? names.filter((name) => name.toLowerCase().includes(wanted)) : [];
    this.#onMatches(wanted ? new Set(this.#matches) : null);
    this.#count();
  }

  get #wanted() {
    return this.#field.value.trim().toLowerCase();
  }

  /** @param {number} by */
  #step(by) {
    this.#go(this.#matches.at((this.#matches.indexOf(this.#current) + by) % this.#matches.length));
  }

  /** @param {string} [name] */
  #go(name = "") {
    this.#current = name;
    this.#onChoose(name);
    this.#count();
  }

  #count() {
    const [place, all] = [this.#matches.indexOf(this.#current) + 1, this.#matches.length];
    const found = all > 0 ? `${digits(place)} of ${digits(all)}` : "no match";
    fill(byId("matches"), this.#wanted && found);
    byId("previous-match").hidden = byId("next-match").hidden = all < 2;
  }
}
