/** Declares a stack from a program that `sinter up --program` runs. */

import http from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** JSON that may hold outputs. An integer too large for a `number` is a `bigint`. */
export type Input = null | boolean | number | bigint | string | Output | Input[] | Inputs;
export type Inputs = { [key: string]: Input | undefined };

/** A template's other keys for a resource. */
export interface Options {
  depends_on?: Resource[];
  protect?: boolean;
  deletion_policy?: "retain";
  replace?: "delete_first";
  ignore_changes?: string[];
  external_id?: string;
  timeout?: string;
}

type Path = (string | number)[];
type Answer = { secret: string[]; unknown: string[] };

const MOST_REQUESTS = 64;
const HEARTBEAT_MS = 10_000;
const PATIENCE_MS = 60_000;
/** A map whose only key is one of these would be taken for a call of a template function. */
const FUNCTION =
  /^((get|list|map|str)_\w+|Fn::\w+|Ref|and|contains|digest|equals|filter|if|make_url|not|or|repeat|resource_facade|yaql)$/;

/** A resource failed, or the run is over. */
export class SinterError extends Error {}

/** A value that is known once its resources have converged. Whatever is given one depends on them. */
export class Output {
  constructor(
    readonly resources: Resource[],
    /** Writes the value in the template language, as a secret if it is asked to. */
    readonly expression: (hidden?: boolean) => unknown,
  ) {}

  toString(): never {
    throw new TypeError("an output is not text yet: use concat(), apply() or get()");
  }
}

/** A resource's id or attribute. It is sent as a reference, so a secret never enters the program. */
export class Reference<T> extends Output {
  constructor(
    private readonly resource: Resource,
    private readonly path: Path,
  ) {
    super([resource], (hidden) => refer(resource, path, hidden));
  }

  /** Computes data from the value. In a preview that lacks the value, the result is unknown too. */
  apply(compute: (value: T) => Input | Promise<Input>): Output {
    return new Output([this.resource], async (hidden) => {
      const found = await this.lookUp();
      if ("unknown" in found) return refer(this.resource, found.unknown, hidden);
      return encode(await compute(found.value), hidden);
    });
  }

  /** Waits for the value, which a preview may lack. All that is declared later depends on it. */
  async get(ifUnknown: T): Promise<T> {
    const found = await this.lookUp();
    this.resource.dependencies.forEach((dependency) => observed.delete(dependency));
    observed.add(this.resource);
    return "unknown" in found ? ifUnknown : found.value;
  }

  private async lookUp(): Promise<{ value: T } | { unknown: Path }> {
    const answer = await this.resource.answer;
    const place = `${this.resource.name}.${this.path.at(-1)}`;
    if (overlap(this.path, answer.secret)) {
      throw new TypeError(`${place} is or holds a secret: pass it on, or use concat()`);
    }
    const unknown = overlap(this.path, answer.unknown);
    if (unknown) return { unknown };
    const value = this.path.reduce<unknown>((it, key) => (it as Inputs | null)?.[key], answer);
    if (value === undefined) throw new TypeError(`there is no ${place}`);
    return { value: value as T };
  }
}

export class Resource {
  /** What a template's `${resource.id}` is. */
  readonly id: Reference<string> = new Reference(this, ["id"]);

  constructor(
    readonly name: string,
    readonly dependencies: Resource[],
    readonly answer: Promise<Answer>,
  ) {}

  /** An attribute, or a part of one. Nothing checks that it is a `T`. */
  attribute<T = unknown>(name: string, ...path: Path): Reference<T> {
    return new Reference(this, ["attributes", name, ...path]);
  }
}

/** The resources whose values the program has seen, apart from those that the others depend on. */
const observed = new Set<Resource>();

function refer({ name }: Resource, [first, ...rest]: Path, hidden = false): unknown {
  const steps = first === "id" ? ".id" : rest.map((key) => `[${literal(key)}]`).join("");
  if (hidden) return `\${sensitive(${name}${steps})}`;
  return first === "id" ? { get_resource: name } : { get_attr: [name, ...rest.map(verbatim)] };
}

/** The longer of `path` and the first JSON Pointer that lies above or below it. */
function overlap(path: Path, pointers: string[]): Path | undefined {
  const keys = pointers
    .map((pointer) => pointer.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")))
    .map(([, ...keys]) => keys)
    .find((keys) => keys.every((key, index) => index >= path.length || key === String(path[index])));
  return keys && [...path, ...keys.slice(path.length)];
}

/** Joins text and outputs. The result is secret if any part is. */
export function concat(...parts: (string | number | Output)[]): Output {
  const named = Object.fromEntries(parts.map((part, index) => [`<${index}>`, part]));
  const template = Object.keys(named).join("");
  return new Output(uses(parts), async (hidden) =>
    // Text that holds a secret is secret, and an empty one masks nothing elsewhere.
    hidden ? concat(...parts, secret("")).expression() : { str_replace: { template, params: await encode(named) } },
  );
}

/** Marks data or an output as secret. The host masks it, and all that is made from it. */
export function secret(value: Input): Output {
  return new Output(uses(value), () => encode(value, true));
}

function isData(value: Input | undefined): boolean {
  if (value instanceof Output) return false;
  return typeof value !== "object" || value === null || Object.values(value).every(isData);
}

/** JSON in which an expression finds nothing to interpolate. */
function literal(value: unknown): string {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return stringify(value ?? null).replace(/[$%\u007f-\uffff]/g, escape);
}

function uses(value: Input | undefined): Resource[] {
  if (value instanceof Output) return value.resources;
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(uses) : [];
}

/** A template interpolates keys as well as strings. */
function verbatim<T>(scalar: T): T | string {
  return typeof scalar === "string" ? scalar.replaceAll("${", () => "$${") : scalar;
}

/** Writes a value in the template language, so that data stays data whatever it looks like. */
async function encode(value: Input | undefined, hidden = false): Promise<unknown> {
  if (value instanceof Output) return value.expression(hidden);
  if (hidden && isData(value)) return `\${sensitive(jsondecode(${JSON.stringify(literal(value))}))}`;
  if (typeof value !== "object" || value === null) return verbatim(value);
  if (Array.isArray(value)) return Promise.all(value.map((item) => encode(item, hidden)));
  const given = Object.entries(value).filter(([, item]) => item !== undefined);
  const entries = await Promise.all(given.map(async ([key, it]) => [verbatim(key), await encode(it, hidden)] as const));
  const [only, ...others] = entries;
  if (!only || others.length > 0 || !FUNCTION.test(only[0])) return Object.fromEntries(entries);
  return { map_replace: [{ _: only[1] }, { keys: { _: only[0] } }] };
}

/** Each method returns at once. A resource starts as soon as those that it depends on have converged. */
export class Stack {
  readonly preview = "SINTER_PREVIEW" in process.env;
  private readonly resources = new Map<string, Resource>();
  private readonly outputs = new Map<string, Promise<unknown>>();

  resource(name: string, type: string, properties: Inputs = {}, options: Options = {}): Resource {
    return this.declare("resources", name, properties, { type, ...options });
  }

  /** Looks up an object that the stack does not manage. */
  read(name: string, type: string, id: string, properties: Inputs = {}, depends_on?: Resource[]): Resource {
    return this.declare("reads", name, properties, { type, id, depends_on });
  }

  output(name: string, value: Input): void {
    this.outputs.set(name, awaitedLater(encode(value)));
  }

  private declare(route: string, name: string, inputs: Inputs, keys: Options & { type: string; id?: string }) {
    if (this.resources.has(name)) throw new Error(`two resources are named ${name}`);
    const dependencies = [...new Set([...observed, ...(keys.depends_on ?? []), ...uses(inputs)])];
    const depends_on = dependencies.map((dependency) => dependency.name).sort();
    const answer = Promise.all([encode(inputs), ...dependencies.map((dependency) => dependency.answer)]).then(
      ([properties]) => post(route, { ...keys, name, properties, depends_on }) as Promise<Answer>,
    );
    const resource = new Resource(name, dependencies, awaitedLater(answer));
    this.resources.set(name, resource);
    return resource;
  }

  /** Runs `program` and ends the run. Only if nothing failed are resources that it left out deleted. */
  static async run(program: (stack: Stack) => void | Promise<void>): Promise<void> {
    const beat = () => void post("heartbeat", {}).catch(() => clearInterval(heart));
    const heart = setInterval(beat, HEARTBEAT_MS).unref();
    const stack = new Stack();
    const answers = () => [...stack.resources.values()].map(({ answer }) => answer);
    try {
      if (!process.env.SINTER_RUN) throw new SinterError("run this program with `sinter up STACK --program COMMAND`");
      try {
        await program(stack);
        for (const answer of answers()) await answer;
        const outputs = await Promise.all([...stack.outputs].map(async ([name, it]) => [name, await it] as const));
        await post("outputs", { outputs: Object.fromEntries(outputs) });
      } catch (error) {
        await Promise.allSettled(answers());
        if (!(error instanceof SinterError)) console.error(error);
        process.exitCode = 1;
        return void (await post("finish", { error: error instanceof SinterError ? error.message : String(error) }));
      }
      await post("finish", {});
    } catch (error) {
      console.error(error instanceof SinterError ? error.message : error);
      process.exitCode = 1;
    } finally {
      clearInterval(heart);
    }
  }
}

/** Keeps Node from ending the process over a rejection that nobody has looked at yet. */
function awaitedLater<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

const server = process.env.SINTER_SERVER ?? "";
const protocol = server.startsWith("https:") ? https : http;
const agent = new protocol.Agent({ keepAlive: true, maxSockets: MOST_REQUESTS });

/** Every route is safe to repeat, so this outlasts a restart of the server. */
async function post(route: string, body: unknown): Promise<unknown> {
  const content = stringify(body);
  for (let deadline: number | undefined; ; await sleep(1000)) {
    const unreachable = (error: unknown) => [503, `cannot reach ${server}: ${String(error)}`] as const;
    const [status, answer] = await exchange(route, content).catch(unreachable);
    if (status < 300) return parse(answer);
    deadline ??= Date.now() + PATIENCE_MS;
    if (![429, 502, 503, 504].includes(status) || Date.now() > deadline) {
      const problem = answer.startsWith("{") ? (parse(answer) as { detail?: string }) : {};
      throw new SinterError(problem.detail ?? answer);
    }
  }
}

async function exchange(route: string, content: string): Promise<readonly [number, string]> {
  const socketPath = server.startsWith("unix:") ? decodeURIComponent(new URL(server).pathname) : undefined;
  const base = socketPath ? "http://localhost" : server.replace(/\/$/, "");
  const headers = { Authorization: `Bearer ${process.env.SINTER_TOKEN}`, "Content-Type": "application/json" };
  // A heartbeat must not queue behind registrations, which last as long as their resources take.
  const options = { method: "POST", headers, socketPath, agent: route !== "heartbeat" && agent };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const url = `${base}/v1/runs/${process.env.SINTER_RUN}/${route}`;
    protocol.request(url, options, resolve).on("error", reject).end(content);
  });
  return [response.statusCode ?? 500, await text(response)];
}

/** JSON has no `bigint`, so one passes as a string with a prefix that no other string has. */
const DIGITS = `digits-${globalThis.crypto.randomUUID()}:`;

function stringify(value: unknown): string {
  const json = JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? DIGITS + item : item));
  return json.replace(new RegExp(`"${DIGITS}(-?\\d+)"`, "g"), "$1");
}

function parse(json: string): unknown {
  const marked = json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${DIGITS}${token}"` : token,
  );
  return JSON.parse(marked, (_, item: unknown) =>
    typeof item === "string" && item.startsWith(DIGITS) ? BigInt(item.slice(DIGITS.length)) : item,
  );
}
