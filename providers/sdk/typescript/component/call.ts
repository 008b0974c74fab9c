/** One call from the host: it finds the type's instance, and turns errors into failures. */

import provider from "sinter-provider";

import { Failure, type FailureKind } from "../failures.js";
import { connection, HttpError } from "../http.js";
import { parse } from "../json.js";
import type { Composite, Resource } from "../resource.js";
import { send } from "./transport.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

export type Instance = Resource<wire.Data, wire.Data> | Composite<wire.Data, wire.Data>;

const NO_OPERATION = { key: "", uncertain: false, abandoned: false };

/** Made while the provider is built. Each call starts from a snapshot of that moment. */
export const instances = new Map(Object.entries(provider.types).map(([name, it]) => [name, new it() as Instance]));

/** `creating` says that the call is part of a create whose object the host does not know yet. */
export async function call<T>(
  { typeName, config, ...place }: wit.Context,
  operation: wit.Operation | undefined,
  work: (resource: Instance) => T | Promise<T>,
  creating = false,
): Promise<T> {
  try {
    const resource = instances.get(typeName);
    if (!resource) throw new Failure(`there is no type ${typeName}`);
    connection.send = send;
    resource.context = { ...place, ...(operation ?? NO_OPERATION) };
    resource.config = parse(config);
    return await work(resource);
  } catch (error) {
    const failure = error instanceof Failure ? error : new Failure(describe(error));
    let kind = failure.kind;
    if (kind === "transient" && connection.wrote) kind = "interrupted";
    if (kind === "permanent" && creating) kind = ofCreate(error, operation?.uncertain);
    const { property, state, retryAfterMs } = failure.details;
    const details = { property, state: state && wire.state(state), retryAfterMs: wire.milliseconds(retryAfterMs) };
    throw Object.assign(failure, { payload: { kind, message: failure.message, ...details } });
  }
}

/** The kind for a lasting error in a create, which stays permanent only if no object can exist. */
function ofCreate(error: unknown, uncertain = false): FailureKind {
  // A refused repeat says nothing about the first try, and the key can still settle that later.
  if (error instanceof HttpError && !connection.wrote) return uncertain ? "interrupted" : "permanent";
  const isDeliberate = error instanceof Failure && !(error instanceof HttpError);
  return !isDeliberate && (connection.wrote || uncertain) ? "undecidable" : "permanent";
}

/** Names the error, and the function that it came from. */
function describe(error: unknown): string {
  const thrower = error instanceof Error ? /^([^@\n]+)@/.exec(error.stack ?? "")?.[1] : undefined;
  return thrower ? `${String(error)} (in ${thrower})` : String(error);
}
