/** The JavaScript form of the types in provider.wit. */

export interface Value {
  data: string;
  secret: string[];
  unknown: string[];
}

export interface Context {
  typeName: string;
  stack: string;
  resourceName: string;
  uniqueName: string;
  config: string;
}

export type Verb = { tag: "create" | "update" | "delete" } | { tag: "act"; val: string };

export interface Operation {
  key: string;
  uncertain: boolean;
  abandoned: boolean;
}

export interface State {
  id: string;
  reference?: string;
  attributes: Value;
  private: Uint8Array;
}

export interface Existing {
  properties: Value;
  state: State;
  unfinished?: Verb;
}

export interface Action {
  name: string;
  arguments: string;
}

export interface ChildStack {
  template: { tag: "inline"; val: string };
  parameters: Value;
  keep: string[];
}

export type ChildWork = { tag: "converge"; val: ChildStack } | { tag: "delete" } | { tag: "act"; val: Action };

export type Progress =
  | { tag: "done"; val?: State }
  | { tag: "pending"; val: { state?: State; checkpoint: Uint8Array; retryAfterMs?: number; note?: string } }
  | { tag: "child"; val: { work: ChildWork; state: State; checkpoint: Uint8Array } };

export interface ChildResult {
  outputs: Value;
}

export interface Check {
  verb: Verb;
  old?: Existing;
  properties: Value;
  state?: State;
  checkpoint: Uint8Array;
  child?: { tag: "complete"; val: ChildResult } | { tag: "failed"; val: string } | { tag: "cancelled" | "missing" };
}

export interface Proposal {
  change: string;
  because: string[];
  attributes: Value;
  child?: ChildStack;
}
