/** What a resource type is given, and what it answers. */

import type { Json } from "./json.js";

export type Change = "keep" | "create" | "update" | "replace-create-first" | "replace-delete-first";

/** Says which resource a call is about, and which operation it belongs to. */
export interface Context {
  stack: string;
  resourceName: string;
  /** A DNS label that this object alone has, for its whole life. */
  uniqueName: string;
  /** The same in every call of one operation, and in no other. Empty outside an operation. */
  key: string;
  /** An earlier call with this key may have taken effect, and its answer was lost. */
  uncertain: boolean;
  /** Nobody waits for this operation any more. Call it off, if that is possible. */
  abandoned: boolean;
  /** JSON Pointers to what is secret in the properties. What is only derived from that needs a mark of its own. */
  secret?: string[];
}

/** What the host remembers of a real object. */
export interface State<A> {
  id: string;
  attributes?: A;
  /** What a template gets for the resource, where that is not `id`. */
  reference?: string;
  /** Stored encrypted, given back to the provider and shown to nobody. */
  private?: Json;
  /** JSON Pointers to what is secret in `attributes`, beyond what the schema marks. */
  secret?: string[];
}

/** An object as its last operation left it. */
export interface Existing<P, A> {
  properties: P;
  state: State<A>;
  /** The verb of that operation if it failed or was abandoned: the object may not match `properties`. */
  unfinished?: string;
  /** From `read`: nothing could be compared, so a drift check must not call the object in sync. */
  unchecked?: boolean;
  /** JSON Pointers to what is secret in `properties`, beyond what the schema marks. */
  secret?: string[];
}

/** A `T` with null for any part that is not known yet. */
export type Partly<T> = null | (Json extends T ? T : T extends object ? { [K in keyof T]: Partly<T[K]> } : T);

/** A change as the schemas imply it, for `planPartial` to amend. A place is a JSON Pointer, and "" is the whole. */
export interface Plan<P, A> {
  readonly old?: Existing<P, A>;
  readonly properties: { [K in keyof P]?: Partly<P[K]> };
  /** Whether a place in the properties, and all within it, is known. */
  known(place: string): boolean;
  /** Whether a place differs from the old properties, or may turn out to. */
  changes(place: string): boolean;

  change: Change;
  /** The places that force a replacement. */
  because: string[];
  /** Those that are known already, beyond what the schema says is stable or an echo. */
  attributes: Partial<A>;
}

/** An object that a `LookUp` found. */
export interface Match<A> {
  attributes: A;
  /** JSON Pointers to what is secret in `attributes`, beyond what the schema marks. */
  secret?: string[];
}

export interface Waiting<A> {
  /** Give it as soon as the object has an id, so that it can always be cleaned up. */
  state?: State<A>;
  /** What `check` gets back. */
  checkpoint?: Json;
  /** Without it the host backs off by itself. */
  retryAfterMs?: number;
  note?: string;
}

/** The work is under way elsewhere, so the host calls `check` later. */
export class Pending<A> {
  constructor(readonly waiting: Waiting<A> = {}) {}
}

export type Progress<A> = State<A> | Pending<A>;

/** An operation that answered `Pending`. */
export interface Check<P, A> {
  /** `create`, `update`, `delete` or the name of an action. */
  verb: string;
  properties: P;
  /** The latest state that the provider gave. */
  state?: State<A>;
  checkpoint?: Json;
  /** The object before an update, delete or action began. */
  old?: Existing<P, A>;
}

/** The resources that a `Composite` consists of. */
export interface ChildStack {
  /** A template's text, or its structure. Pass data in `parameters`, where it stays data. */
  template: string | object;
  parameters?: object;
  /** Resources to leave as they are for now. */
  keep?: string[];
}
