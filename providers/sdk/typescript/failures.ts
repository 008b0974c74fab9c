/** Errors that tell the host how a call failed. */

import type { State } from "./model.js";

export type FailureKind = "permanent" | "transient" | "interrupted" | "undecidable" | "needs-replacement";

export interface Details {
  /** The JSON Pointer of the property at fault. */
  property?: string;
  /** What exists in spite of the failure. */
  state?: State<unknown>;
  retryAfterMs?: number;
}

/** Trying again will not help. A create throws this without a `state` only if nothing exists. */
export class Failure extends Error {
  readonly kind: FailureKind = "permanent";

  constructor(
    message: string,
    readonly details: Details = {},
  ) {
    super(message);
  }
}

/** Nothing changed, and the host tries again. */
export class Transient extends Failure {
  override readonly kind = "transient";
}

/** The call may have taken effect. The host calls again with `context.uncertain` set. */
export class Interrupted extends Failure {
  override readonly kind = "interrupted";
}

/** There is no way to find out whether the call took effect, so a person decides. */
export class Undecidable extends Failure {
  override readonly kind = "undecidable";
}

/** From an update: this change needs a new object. */
export class NeedsReplacement extends Failure {
  override readonly kind = "needs-replacement";
}
