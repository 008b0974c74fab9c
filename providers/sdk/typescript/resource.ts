/** The classes that a resource type derives from. */

import type { Json } from "./json.js";
import type { Change, Check, ChildStack, Context, Existing, Match, Pending, Plan, Progress, State } from "./model.js";
import type { Schema } from "./schema.js";

type Answer<T> = T | Promise<T>;
type Stored = Existing<Record<string, Json>, Record<string, Json>>;

/** What `sinter act` runs, or `sinter suspend` and `sinter resume` for actions of those names. */
export type Action<P, A> = (old: Existing<P, A>, input: Record<string, Json>) => Answer<Progress<A>>;

/** `P`, `A` and `C` are the properties, the attributes and the config. Nothing in memory outlives a call. */
export abstract class ResourceType<P, A, C> {
  abstract readonly description: string;
  abstract readonly properties: Schema<P>;
  abstract readonly attributes: Schema<A>;
  /** Raise it when stored properties or state need `upgrade`. */
  readonly stateVersion: number = 0;

  /** Set for each call. */
  context!: Context;
  /** The operator's settings, set for each call. */
  config!: C;

  /** May refuse the properties, or amend the plan. It runs while some may be unknown, and again once all are known. */
  planPartial?(plan: Plan<P, A>): Answer<void>;

  /** Validates properties that are all known, and may overrule the `change` that the schema implies. */
  plan?(old: Existing<P, A> | undefined, properties: P, change: Change): Answer<Change>;

  /** Carries forward what an older release stored. */
  upgrade?(fromVersion: number, old: Stored): Answer<Stored>;
}

/** A type that manages an object itself. Every method but `create` must be safe to repeat. */
export abstract class Resource<P, A, C = unknown> extends ResourceType<P, A, C> {
  /** `create` makes no second object when it is called again with the same `context.key`. */
  readonly repeatableCreate: boolean = false;
  readonly actions: Record<string, Action<P, A>> = {};

  abstract create(properties: P): Answer<Progress<A>>;

  /** Without this method, any change replaces the object. */
  update?(old: Existing<P, A>, properties: P): Answer<Progress<A>>;

  /** An object that is already gone counts as deleted. */
  abstract delete(old: Existing<P, A>): Answer<Pending<A> | void>;

  /** Carries on an operation that answered `Pending`. A finished delete answers `undefined`. */
  check?(check: Check<P, A>): Answer<Progress<A> | undefined>;

  /** The object as it is now, or `undefined` if it is gone. An import has no `state`. */
  read?(id: string, properties: Partial<P>, state?: State<A>): Answer<Existing<P, A> | undefined>;
}

/** A type that consists of a child stack, whose outputs are its attributes. */
export abstract class Composite<P, A, C = unknown> extends ResourceType<P, A, C> {
  abstract expand(properties: P): Answer<ChildStack>;
}

/** What a template's `data` section can ask for. `P` says which object is wanted. */
export abstract class LookUp<P, A, C = unknown> {
  abstract readonly description: string;
  abstract readonly properties: Schema<P>;
  abstract readonly attributes: Schema<A>;

  /** Set for each call. */
  context!: Context;
  /** The operator's settings, set for each call. */
  config!: C;

  /** Runs with read-only grants. Unless just one object matches the host fails, so it may stop at the second. */
  abstract find(properties: P): Answer<Match<A>[]>;
}

/** The default export of provider.ts. */
export interface Provider {
  name: string;
  version: string;
  /** The classes, by the names of their types. */
  types: Record<string, new () => { description: string }>;
  /** The classes of the look-ups, by their names. A type may have the same. */
  lookUps?: Record<string, new () => { description: string }>;
  config?: Schema<unknown>;
  /** The reason for each key of `allow` that is asked for. */
  needs?: Record<string, string>;
}
