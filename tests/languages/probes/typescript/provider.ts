/** Shows what the SDK does with each kind of answer. */

import { Composite, Failure, http, Interrupted, NeedsReplacement, Pending, Resource, s, Secret } from "sinter-sdk";
import type { Check, ChildStack, Existing, Infer, Json, Progress, Provider, State } from "sinter-sdk";

const properties = s.object({ mode: s.string(), value: s.optional(s.json()) });
const attributes = s.object({ result: s.json() });

type Properties = Infer<typeof properties>;
type Attributes = Infer<typeof attributes>;
type Stored = Existing<Properties, Attributes>;
type Data = Record<string, Json>;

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
        throw new RangeError("out of cheese");
      case "post": {
        const options = { json: { text: "é".repeat(50000) }, headers: { "Idempotency-Key": this.context.key } };
        return this.state(http.request("POST", value as string, options).json());
      }
      case "post-and-crash":
        return this.state(http.request("POST", value as string, { json: {} }).json<{ absent: [] }>().absent.length);
      default:
        return this.state(value);
    }
  }

  update(old: Stored, { mode, value = null }: Properties): State<Attributes> {
    if (mode !== old.properties.mode) throw new NeedsReplacement("another mode");
    return this.state(value);
  }

  delete(): void {}

  read(_: string, properties: Properties, state?: State<Attributes>): Stored | undefined {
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

  create(): State<{ message: string }> {
    return { id: this.context.uniqueName, attributes: { message: `${Math.random()}` } };
  }

  delete(): void {}

  upgrade(_from: number, old: Existing<Data, Data>): Existing<Data, Data> {
    return { ...old, properties: { addressee: old.properties.name ?? null } };
  }
}

export default { name: "probe", version: "0.2.0", types: { Probe, Account, Greeting } } satisfies Provider;
