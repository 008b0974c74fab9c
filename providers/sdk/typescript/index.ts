/** Write sinter providers in TypeScript: a class for each resource type, and schemas that give its types. */

export { Failure, Interrupted, NeedsReplacement, Transient, Undecidable } from "./failures.js";
export * as http from "./http.js";
export { type Json, Secret } from "./json.js";
export { log } from "./log.js";
export { Pending } from "./model.js";
export type { Change, Check, ChildStack, Context, Existing, Match, Plan, Progress, State } from "./model.js";
export { type Action, Composite, LookUp, type Provider, Resource } from "./resource.js";
export * as s from "./schema.js";
export type { Infer } from "./schema.js";
