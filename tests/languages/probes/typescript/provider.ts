/** Shows what the SDK does with each kind of answer. */

import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";

import { Composite, Failure, http, Interrupted, log, LookUp, NeedsReplacement, Pending, Resource } from "sinter-sdk";
import { s, Secret } from "sinter-sdk";
import type { Check, ChildStack, Existing, Infer, Json, Match, Plan, Progress, Provider, State } from "sinter-sdk";

const properties = s.object({ mode: s.string(), value: s.optional(s.json()) });
const attributes = s.object({ result: s.json() });

type Properties = Infer<typeof properties>;
type Attributes = Infer<typeof attributes>;
type Stored = Existing<Properties, Attributes>;
type Data = Record<string, Json>;

const keptFetch = fetch;

function deliberateCrash(): never {
  throw new RangeError("out of cheese");
}

class Probe extends Resource<Properties, Attributes> {
  description = "Does what `mode` says.";
  properties = properties;
  attributes = attributes;
  repeatableCreate = true;
  actions = {
    recall({ state }: Stored, { word }: Data): never {
      throw new Failure(`${state.private as string} and ${word as string}`);
    },
  };

  async create({ mode, value = null }: Properties): Promise<Progress<Attributes>> {
    await new Promise((resolve) => setTimeout(resolve));
    switch (mode) {
      case "steps":
        return new Pending({ checkpoint: "a", retryAfterMs: 1 });
      case "lost":
        if (!this.context.uncertain) throw new Interrupted("no answer", { retryAfterMs: 1 });
        return this.state("found again");
      case "half":
        throw new Failure("half made", { state: this.state(null) });
      case "crash":
        log.info(`about to crash with ${String(value)}`);
        return deliberateCrash();
      case "blame":
        throw new Failure("not this one", { property: "/value" });
      case "log":
        for (const level of ["debug", "info", "warn", "error"] as const) log[level](`probe says ${level}`);
        return this.state(null);
      case "secret":
        return { ...this.state({ open: "plain", token: `minted-${this.context.uniqueName}` }), secret: ["/result/token"] };
      case "file":
        writeFileSync(value as string, "written");
        return this.state(readFileSync(value as string, "utf8"));
      case "post": {
        const options = { json: { text: "é".repeat(50000) }, headers: { "Idempotency-Key": this.context.key } };
        return this.state(http.request("POST", value as string, options).json());
      }
      case "post-and-crash":
        return this.state(http.request("POST", value as string, { json: {} }).json<{ absent: [] }>().absent.length);
      case "fetch":
      case "refused-fetch":
        throw new Error(`answered ${(await keptFetch(value as string, { method: "post", body: "{}" })).status}`);
      default:
        return this.state(value);
    }
  }

  update(old: Stored, { mode, value = null }: Properties): State<Attributes> {
    if (mode !== old.properties.mode) throw new NeedsReplacement("another mode");
    return this.state(value);
  }

  delete({ properties }: Stored): void {
    if (properties.mode === "file") rmSync(properties.value as string, { force: true });
  }

  planPartial({ properties, known }: Plan<Properties, Attributes>): void {
    if (properties.mode !== "picky") return;
    throw new Failure(`value is ${known("/value") ? "known" : "unknown"}`, { property: "/value" });
  }

  read(_: string, properties: Properties, state?: State<Attributes>): Stored | undefined {
    if (properties.mode === "file" && !existsSync(properties.value as string)) return undefined;
    return state && { properties, state, unchecked: true };
  }

  check({ checkpoint }: Check<Properties, Attributes>): Progress<Attributes> {
    const trail = `${checkpoint as string}+`;
    return trail.length === 3 ? this.state(trail) : new Pending({ checkpoint: trail, retryAfterMs: 1 });
  }

  private state(result: Json): State<Attributes> {
    return { id: this.context.uniqueName, attributes: { result }, private: "kept" };
  }
}

class Account extends Composite<{ user: string }, { user: string; line: string }> {
  description = "";
  properties = s.object({ user: s.string() });
  attributes = s.object({ user: s.string(), line: s.string() });

  expand({ user }: { user: string }): ChildStack {
    const template = {
      parameters: { user: { type: "string" }, token: { type: "string" } },
      resources: { line: { type: "test::Value", properties: { value: "${params.token}" } } },
      outputs: { user: { value: "${params.user}" }, line: { value: "${line.value}" } },
    };
    return { template, parameters: { user, token: new Secret(`token-of-${user}`) } };
  }
}

class Greeting extends Resource<{ addressee: string }, { message: string }> {
  description = "A later release of the scaffold's type, in which `name` has become `addressee`.";
  properties = s.object({ addressee: s.string() });
  attributes = s.object({ message: s.string() });
  stateVersion = 1;
  actions = {
    sign: ({ state }: Existing<{ addressee: string }, { message: string }>, { by }: Data) => ({
      ...state,
      attributes: { message: `${state.attributes?.message} -- ${by as string}` },
    }),
  };

  create(): State<{ message: string }> {
    return { id: this.context.uniqueName, attributes: { message: `${Math.random()}` } };
  }

  delete(): void {}

  upgrade(_from: number, old: Existing<Data, Data>): Existing<Data, Data> {
    return { ...old, properties: { addressee: old.properties.name ?? null } };
  }
}

class Word extends LookUp<{ text: string; prefix: string }, { word: string; token: string }> {
  description = "A word of `text` that starts with `prefix`.";
  properties = s.object({ text: s.string(), prefix: s.string() });
  attributes = s.object({ word: s.string(), token: s.string() });

  find({ text, prefix }: { text: string; prefix: string }): Match<{ word: string; token: string }>[] {
    const words = text.split(" ").filter((word) => word && word.startsWith(prefix));
    return words.map((word) => ({ attributes: { word, token: `minted-${word}` }, secret: ["/token"] }));
  }
}

export default {
  name: "probe",
  version: "0.2.0",
  types: { Probe, Account, Greeting },
  lookUps: { Word },
} satisfies Provider;
