/** Write sinter providers in TypeScript: a class for each resource type, and schemas that give its types. */

export { Failure, Interrupted, NeedsReplacement, Transient, Undecidable } from "./failures.js";
export * as http from "./http.js";
export { type Json, Secret } from "./json.js";
export { Pending } from "./model.js";
export type { Change, Check, ChildStack, Context, Existing, Progress, State } from "./model.js";
export { type Action, Composite, type Provider, Resource } from "./resource.js";
export * as s from "./schema.js";
export type { Infer } from "./schema.js";
