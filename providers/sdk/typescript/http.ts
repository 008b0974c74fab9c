/** An HTTP client for what `allow.http` grants. The host adds credentials, and follows no redirect. */

import { Failure, type FailureKind } from "./failures.js";
import { parse, stringify } from "./json.js";

const READS = ["GET", "HEAD", "OPTIONS"];
const LONGEST_EXPLANATION = 2000;

export interface Request {
  method: string;
  url: string;
  headers: Record<string, string>;
  body: Uint8Array;
}

export interface Options {
  json?: unknown;
  body?: string | Uint8Array;
  headers?: Record<string, string>;
}

export const connection: {
  /** Sends a request. The component sets it, and a unit test can set its own. */
  send?: (request: Request) => Response;
  /** A request of this call may have changed something. */
  wrote: boolean;
} = { wrote: false };

/** A request that failed. Its `kind` says whether the request may have taken effect. */
export class HttpError extends Failure {
  constructor(
    message: string,
    override readonly kind: FailureKind,
    readonly status = 0,
    retryAfterMs?: number,
  ) {
    super(message, { retryAfterMs });
  }
}

export class Response {
  constructor(
    readonly request: Request,
    readonly status: number,
    /** With names in lower case. */
    readonly headers: Record<string, string>,
    readonly body: Uint8Array,
  ) {}

  get text(): string {
    return new TextDecoder().decode(this.body);
  }

  /** Throws the failure that a status other than 2xx stands for. */
  ok(): this {
    const { request, status, body } = this;
    if (status >= 200 && status < 300) return this;
    const target = status < 400 && this.headers.location ? `, to ${shown(this.headers.location)}` : "";
    // A long body is left out whole: the host could not recognise a secret that was cut in two.
    const explanation = body.length > 0 && body.length <= LONGEST_EXPLANATION ? `: ${this.text.trim()}` : "";
    const delay = this.headers["retry-after"] ?? "";
    const message = `${request.method} ${shown(request.url)} answered ${status}${target}${explanation}`;
    throw new HttpError(message, kindOf(this), status, /^\d+$/.test(delay) ? Number(delay) * 1000 : undefined);
  }

  /** The body of a response that is `ok`. Nothing checks that it is a `T`. */
  json<T = unknown>(): T {
    const { request, status, headers, text } = this.ok();
    try {
      return parse(text) as T;
    } catch {
      const labels = [headers["content-type"], headers["content-encoding"]].filter(Boolean).join(", ");
      const fault = `the answer is not JSON (${labels || "no content type"})`;
      throw new HttpError(`${request.method} ${shown(request.url)}: ${fault}`, lost(request.method), status);
    }
  }
}

/** Makes `text` safe as one segment of a path, or as a value in a query. */
export function segment(text: string): string {
  if (["", ".", ".."].includes(text)) throw new Failure(`"${text}" cannot be part of a URL`);
  return encodeURIComponent(text);
}

/** Sends a request and waits for the whole response. */
export function request(verb: string, url: string, options: Options = {}): Response {
  if (!connection.send) throw new Error("requests can be sent only within a call");
  const method = verb.toUpperCase();
  const named = Object.entries(options.headers ?? {});
  const headers = Object.fromEntries(named.map(([name, value]) => [name.toLowerCase(), value]));
  headers["accept-encoding"] ??= "identity";
  if (options.json !== undefined) headers["content-type"] ??= "application/json";
  const content = options.json === undefined ? (options.body ?? "") : stringify(options.json);
  const body = typeof content === "string" ? new TextEncoder().encode(content) : content;
  try {
    const response = connection.send({ method, url, headers, body });
    connection.wrote ||= !READS.includes(method) && (response.status < 300 || kindOf(response) === "interrupted");
    return response;
  } catch (error) {
    if (!(error instanceof HttpError)) throw error;
    const kind = error.kind === "interrupted" ? lost(method) : error.kind;
    connection.wrote ||= kind === "interrupted";
    throw new HttpError(`${method} ${shown(url)}: ${error.message}`, kind);
  }
}

/** A query may hold a signature, and sinter 0.1.0 does not mask a secret that is escaped. */
function shown(url: string): string {
  const address = url.replace(/\?.*/s, "");
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

/** What a status other than 2xx says of the request. */
function kindOf({ request: { method }, status, headers }: Response): FailureKind {
  if ([408, 425, 429].includes(status) || (status === 403 && "retry-after" in headers)) return "transient";
  // A gateway sends even a 503 while the request goes through, and a 302 or 303 may lead to its result.
  if (status >= 500 && ![501, 505].includes(status)) return lost(method);
  return [302, 303].includes(status) && !READS.includes(method) ? "interrupted" : "permanent";
}

function lost(method: string): FailureKind {
  return READS.includes(method) ? "transient" : "interrupted";
}
