/** Converts between the SDK's types and those of the WIT. */

import { type Json, parse, stringify } from "../json.js";
import { type ChildStack, type Existing, Pending, type Progress, type State } from "../model.js";
import type * as wit from "./wit.js";

export type Data = Record<string, Json>;

export const load = (value: wit.Value): Data => parse(value.data) as Data;

export const loadVerb = (verb: wit.Verb): string => (verb.tag === "act" ? verb.val : verb.tag);

export function loadOpaque(bytes: Uint8Array): Json | undefined {
  return bytes.length > 0 ? (parse(new TextDecoder().decode(bytes)) as Json) : undefined;
}

export function loadState(state: wit.State): State<Data> {
  const attributes = load(state.attributes);
  const known = Object.keys(attributes).length > 0;
  const { secret } = state.attributes;
  return { ...state, attributes: known ? attributes : undefined, private: loadOpaque(state.private), secret };
}

export function loadExisting(old: wit.Existing): Existing<Data, Data> {
  const unfinished = old.unfinished && loadVerb(old.unfinished);
  return { properties: load(old.properties), state: loadState(old.state), unfinished, secret: old.properties.secret };
}

export function value(data: unknown, marked: string[] = [], unknown: string[] = []): wit.Value {
  const secret = [...marked];
  return { data: stringify(data, secret), secret, unknown };
}

function opaque(data: Json | undefined): Uint8Array {
  return new TextEncoder().encode(data === undefined ? "" : stringify(data));
}

export function state({ id, reference, attributes, private: hidden, secret }: State<unknown>): wit.State {
  // The bindings would trap on anything else, and lose the reason.
  if (typeof id !== "string") throw new TypeError(`an id must be a string, not ${typeof id}`);
  return { id, reference, attributes: value(attributes ?? {}, secret), private: opaque(hidden) };
}

export function progress(answer: Progress<unknown> | void): wit.Progress {
  if (!(answer instanceof Pending)) return { tag: "done", val: answer ? state(answer) : undefined };
  const { state: known, checkpoint, retryAfterMs, note } = answer.waiting;
  const val = { state: known && state(known), checkpoint: opaque(checkpoint), note };
  return { tag: "pending", val: { ...val, retryAfterMs: milliseconds(retryAfterMs) } };
}

export function childStack({ template, parameters = {}, keep = [] }: ChildStack): wit.ChildStack {
  const text = typeof template === "string" ? template : stringify(template);
  return { template: { tag: "inline", val: text }, parameters: value(parameters), keep };
}

export function milliseconds(delay: number | undefined): number | undefined {
  return delay === undefined ? undefined : Math.min(Math.max(Math.round(delay), 0), 2 ** 32 - 1);
}
