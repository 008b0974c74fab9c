/** Sends requests through wasi:http, whose errors, unlike those of `fetch`, say whether anything was sent. */

import { handle } from "wasi:http/outgoing-handler@0.2.10";
import { Fields, type IncomingResponse, OutgoingBody, OutgoingRequest, type Variant } from "wasi:http/types@0.2.10";

import { HttpError, type Request, Response } from "../http.js";
import { join, using } from "./handles.js";

const LARGEST_WRITE = 4096;
const LARGEST_READ = 65536n;
const REFUSED = /^(http request|tls certificate|destination ip prohibited|configuration)/;
const NOT_SENT = /^(dns|destination|connection (refused|timeout|limit)|tls)/;

export function send(request: Request): Response {
  const outgoing = prepare(request);
  const body = outgoing.body();
  try {
    const future = handle(outgoing, undefined);
    write(body, request.body);
    using(future.subscribe(), (ready) => ready.block());
    const outcome = using(future, () => future.get().val);
    if (outcome.tag === "err") throw failure(outcome.val);
    return using(outcome.val, (response) => {
      const fields = using(response.headers(), (headers) => headers.entries());
      const named = fields.map(([name, value]) => [name.toLowerCase(), new TextDecoder().decode(value)] as const);
      const received = Object.fromEntries(named);
      // A list's next page may be named in any of the lines.
      if (received.link) received.link = named.flatMap(([name, value]) => (name === "link" ? [value] : [])).join(", ");
      return new Response(request, response.status(), received, read(response));
    });
  } catch (error) {
    const code = payload(error);
    throw code ? failure(code) : error;
  }
}

function prepare({ method, url, headers, body }: Request): OutgoingRequest {
  if (!/^https?:\/\//.test(url)) throw new HttpError("the URL must start with http:// or https://", "permanent");
  const fields = Object.entries(body.length > 0 ? { ...headers, "content-length": `${body.length}` } : headers);
  try {
    const { protocol, host, pathname, search } = new URL(url);
    const request = new OutgoingRequest(
      Fields.fromList(fields.map(([name, value]) => [name, new TextEncoder().encode(value)])),
    );
    request.setMethod({ tag: "other", val: method });
    request.setScheme({ tag: protocol === "https:" ? "HTTPS" : "HTTP" });
    request.setAuthority(host);
    request.setPathWithQuery(pathname + search);
    return request;
  } catch {
    throw new HttpError("the method, the URL or a header is not valid", "permanent");
  }
}

function write(body: OutgoingBody, content: Uint8Array): void {
  try {
    using(body.write(), (stream) => {
      for (let start = 0; start < content.length; start += LARGEST_WRITE) {
        stream.blockingWriteAndFlush(content.slice(start, start + LARGEST_WRITE));
      }
    });
    OutgoingBody.finish(body, undefined);
  } catch (error) {
    // With a payload, the other side stopped listening, and the response says why.
    if (!payload(error)) throw error;
  }
}

function read(response: IncomingResponse): Uint8Array {
  const chunks: Uint8Array[] = [];
  try {
    using(response.consume(), (body) =>
      using(body.stream(), (stream) => {
        for (;;) chunks.push(stream.blockingRead(LARGEST_READ));
      }),
    );
  } catch (error) {
    if (payload(error)?.tag !== "closed") throw new HttpError("the response broke off", "interrupted");
  }
  return join(chunks);
}

function payload(error: unknown): Variant | undefined {
  return (error as { payload?: Variant }).payload;
}

function failure({ tag, val }: Variant): HttpError {
  const words = tag.replaceAll("-", " ").toLowerCase();
  const message = typeof val === "string" ? `${words}: ${val}` : words;
  if (REFUSED.test(words)) return new HttpError(message, "permanent");
  return new HttpError(message, NOT_SENT.test(words) ? "transient" : "interrupted");
}
