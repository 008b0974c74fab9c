// The one word that is shown for a stack, and for a resource.

/**
 * @import { Report, Resource, Summary } from "./api.js"
 * @typedef {Resource & {state: string}} Shown
 */

/** In the order in which they are counted. */
export const STATES = ["ready", "running", "failed", "undecided", "waiting", "unreached", "dying"];
/** The requests that go to every resource. */
const CONVERGING = ["up", "program", "repair", "retry", "rollback"];

/** @param {Summary} summary */
export function standing({ outcome, life, suspended, partial }) {
  if (life === "dying") return outcome ? { state: outcome, words: `delete ${outcome}` } : { state: "dying", words: "being deleted" };
  if (partial && outcome === "complete" && !suspended) return { state: "partial", words: "partly converged" };
  const state = suspended && outcome === "complete" ? "suspended" : (outcome ?? "running");
  return { state, words: suspended && outcome && outcome !== "complete" ? `${state}, suspended` : state };
}

/**
 * A resource that is sound but that the latest request has not reached does not count as ready.
 * @param {Resource[]} resources
 * @param {string} request what was asked of the stack
 * @param {Report} report of that request
 * @returns {Shown[]}
 */
export function withStates(resources, request, { outcome, changes, nested_changes = {} }) {
  const partway = CONVERGING.includes(request) && outcome !== "complete" && outcome !== "rolled-back";
  /** @param {Resource} resource */
  const stateOf = ({ name, status, life }) => {
    if (status !== "ready" && status !== "waiting") return status;
    if (life === "dying") return "dying";
    const behind = status === "waiting" || (partway && !Object.hasOwn(changes, name) && !Object.hasOwn(nested_changes, name));
    if (!behind) return "ready";
    return outcome ? "unreached" : "waiting";
  };
  return resources.map((resource) => ({ ...resource, state: stateOf(resource) }));
}

/** @param {string} state of a resource */
export function stateWords(state) {
  return { unreached: "not reached", dying: "to be deleted" }[state] ?? state;
}
