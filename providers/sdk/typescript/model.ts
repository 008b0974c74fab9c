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
}

/** What the host remembers of a real object. */
export interface State<A> {
  id: string;
  attributes?: A;
  /** What a template gets for the resource, where that is not `id`. */
  reference?: string;
  /** Stored encrypted, given back to the provider and shown to nobody. */
  private?: Json;
}

/** An object as its last operation left it. */
export interface Existing<P, A> {
  properties: P;
  state: State<A>;
  /** The verb of that operation if it failed or was abandoned: the object may not match `properties`. */
  unfinished?: string;
  /** From `read`: nothing could be compared, so a drift check must not call the object in sync. */
  unchecked?: boolean;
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
