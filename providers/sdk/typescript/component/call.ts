/** One call from the host: it finds the type's instance, and turns errors into failures. */

import { log as logToHost } from "sinter:provider/host@0.1.0";
import provider from "sinter-provider";

import { Failure, type FailureKind } from "../failures.js";
import { connection, HttpError } from "../http.js";
import { parse } from "../json.js";
import { log, sink } from "../log.js";
import type { Composite, LookUp, Resource } from "../resource.js";
import { mayHaveWritten } from "./fetch.js";
import { frames } from "./trace.js";
import { send } from "./transport.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

export type Instance = Resource<wire.Data, wire.Data> | Composite<wire.Data, wire.Data>;
type Finder = LookUp<wire.Data, wire.Data>;

/** What a call is about, beside its context. */
export interface Subject {
  properties: wit.Value;
  operation?: wit.Operation;
  /** The call is part of a create whose object the host does not know yet. */
  creating?: boolean;
}

const NO_OPERATION = { key: "", uncertain: false, abandoned: false };

/** Made while the provider is built. Each call starts from a snapshot of that moment. */
export const instances = new Map(Object.entries(provider.types).map(([name, it]) => [name, new it() as Instance]));
export const finders = new Map(Object.entries(provider.lookUps ?? {}).map(([name, it]) => [name, new it() as Finder]));

export async function call<I extends Instance | Finder, T>(
  among: Map<string, I>,
  { typeName, config, ...place }: wit.Context,
  { properties, operation, creating }: Subject,
  work: (resource: I) => T | Promise<T>,
): Promise<T> {
  try {
    const resource = among.get(typeName);
    if (!resource) throw new Failure(`there is no type ${typeName}`);
    connection.send = send;
    sink.write = logToHost;
    resource.context = { ...place, ...(operation ?? NO_OPERATION), secret: properties.secret };
    resource.config = parse(config);
    return await work(resource);
  } catch (error) {
    const failure = error instanceof Failure ? error : new Failure(report(error));
    connection.wrote ||= mayHaveWritten();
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

/** Logs where an error came from, and names it and the function that threw it. */
function report(error: unknown): string {
  const trace = frames(error);
  log.error([String(error), ...trace.map(({ name, place }) => `    at ${name || "<anonymous>"} (${place})`)].join("\n"));
  return trace[0]?.name ? `${String(error)} (in ${trace[0].name})` : String(error);
}
