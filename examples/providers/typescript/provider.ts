/** DNS records in an HTTP API that takes a while to publish them. */

import { Failure, http, Pending, Resource, s } from "sinter-sdk";
import type { Check, Existing, Infer, Progress, Provider, State } from "sinter-sdk";

const config = s.object({ base_url: s.string() });
const properties = s.object({
  name: s.string({ replace: true, identity: true, minLength: 1 }),
  target: s.string({ description: "The host that the name stands for." }),
  ttl: s.integer({ description: "In seconds.", default: 300, minimum: 1 }),
});
const attributes = s.object({ host: s.string({ stable: true }) });

type Properties = Infer<typeof properties>;
type Attributes = Infer<typeof attributes>;
type Stored = Existing<Properties, Attributes>;
type Answer = Properties & { id: string; status: string };

class Alias extends Resource<Properties, Attributes, Infer<typeof config>> {
  description = "A name for another host, at /records.";
  properties = properties;
  attributes = attributes;
  repeatableCreate = true;

  create(properties: Properties): Progress<Attributes> {
    // The API answers a repeated key with the first record, so a lost answer makes no second one.
    const headers = { "Idempotency-Key": this.context.key };
    return progress(http.request("POST", this.url(), { json: properties, headers }).json());
  }

  update({ state }: Stored, properties: Properties): Progress<Attributes> {
    return progress(http.request("PUT", this.url(state.id), { json: properties }).json());
  }

  delete({ state }: Stored): Pending<Attributes> | void {
    const response = http.request("DELETE", this.url(state.id));
    // Only the object's own address shows that it is gone: a 404 to DELETE may be about the route.
    if (http.request("GET", this.url(state.id)).status === 404) return;
    response.ok();
    return new Pending({ note: "deleting" });
  }

  check({ verb, state }: Check<Properties, Attributes>): Progress<Attributes> | undefined {
    const response = http.request("GET", this.url(state?.id));
    if (verb !== "delete") return progress(response.json());
    return response.status === 404 ? undefined : new Pending({ note: response.json<Answer>().status });
  }

  read(id: string): Stored | undefined {
    const response = http.request("GET", this.url(id));
    if (response.status === 404) return undefined;
    const record = response.json<Answer>();
    return { properties: { name: record.name, target: record.target, ttl: record.ttl }, state: stateOf(record) };
  }

  private url(id?: string): string {
    return `${this.config.base_url}/records${id === undefined ? "" : `/${http.segment(id)}`}`;
  }
}

function stateOf(record: Answer): State<Attributes> {
  return { id: record.id, attributes: { host: `${record.name}.example.test` } };
}

function progress(record: Answer): Progress<Attributes> {
  const state = stateOf(record);
  if (record.status === "failed") throw new Failure("the record could not be published", { state });
  return record.status === "ready" ? state : new Pending({ state, note: record.status });
}

export default {
  name: "dns",
  version: "0.1.0",
  types: { Alias },
  config,
  needs: { http: "to reach `base_url`" },
} satisfies Provider;
