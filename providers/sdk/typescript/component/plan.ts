/** Works out what the schemas imply about a change, and lets the type's own methods overrule it. */

import { isObject, overlaps, pointer, stringify } from "../json.js";
import type { Plan } from "../model.js";
import { Composite } from "../resource.js";
import type { JsonSchema } from "../schema.js";
import type { Instance } from "./call.js";
import { propertiesSchema } from "./manifest.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

type DataPlan = Plan<wire.Data, wire.Data>;

export async function propose(
  resource: Instance,
  stored: wit.Existing | undefined,
  desired: wit.Value,
  child: wit.ChildResult | undefined,
): Promise<wit.Proposal> {
  const plan = imply(resource, stored, desired);
  await resource.planPartial?.(plan);
  let stack: wit.ChildStack | undefined;
  if (plan.known("")) {
    const properties = wire.load(desired);
    plan.change = (await resource.plan?.(plan.old, properties, plan.change)) ?? plan.change;
    if (resource instanceof Composite) stack = wire.childStack(await resource.expand(properties));
  }
  const changed = () => fields(resource.properties.json, "").flatMap(([place]) => (plan.changes(place) ? [place] : []));
  const because = !plan.change.startsWith("replace") ? [] : plan.because.length > 0 ? plan.because : changed();
  const attributes = child?.outputs ?? foresee(resource.attributes.json, plan);
  return { change: plan.change, because, attributes, child: stack };
}

/** The change that the host would work out for a type with no plan. */
function imply(resource: Instance, stored: wit.Existing | undefined, desired: wit.Value): DataPlan {
  const [schema, old] = [propertiesSchema(resource), stored && wire.loadExisting(stored)];
  const properties = wire.load(desired) ?? {};
  const known = (place: string) => !overlaps(desired.unknown, place);
  const spelled = (value: unknown, place: string) => canonical(...find(value, schema, place));
  const changes = (place: string) => !known(place) || spelled(old?.properties, place) !== spelled(properties, place);
  const plan: DataPlan = { old, properties, known, changes, change: "create", because: [], attributes: {} };
  if (!stored) return plan;

  const verb = stored.unfinished?.tag ?? "act";
  const halfMade = ["create", "delete"].includes(verb) && !(resource instanceof Composite);
  plan.because = replacing(schema, "").filter(changes);
  plan.change = changes("") || verb !== "act" ? "update" : "keep";
  if (plan.because.length > 0 || halfMade) plan.change = "replace-create-first";
  return plan;
}

function fields(schema: JsonSchema, place: string): [string, JsonSchema, string][] {
  return Object.entries(schema.properties ?? {}).map(([name, part]) => [pointer(place, name), part, name]);
}

/** The places whose change needs a new object. With `all`, that is each field of the schema. */
function replacing(schema: JsonSchema, place: string, all = false): string[] {
  const marked = all || schema["x-replace"] === true;
  if (marked && (place || !schema.properties)) return [place];
  return fields(schema, place).flatMap(([below, part]) => replacing(part, below, marked));
}

/** The part of a value at `place`, and the part of its schema that describes that. */
function find(value: unknown, schema: JsonSchema, place: string): [unknown, JsonSchema] {
  for (const escaped of place.split("/").slice(1)) {
    const key = escaped.replaceAll("~1", "/").replaceAll("~0", "~");
    const isThere = typeof value === "object" && value !== null && Object.hasOwn(value, key);
    [value, schema] = [isThere ? (value as wire.Data)[key] : undefined, partOf(schema, key)];
  }
  return [value, schema];
}

function partOf({ properties, additionalProperties, items }: JsonSchema, key: string): JsonSchema {
  return [properties?.[key], additionalProperties, items].find(isObject) ?? {};
}

/** One spelling for all values that mean the same. */
function canonical(value: unknown, schema: JsonSchema): string {
  if (isObject(value)) {
    const entries = Object.entries(value).map(([key, it]) => `${stringify(key)}:${canonical(it, partOf(schema, key))}`);
    return `{${entries.sort().join()}}`;
  }
  if (!Array.isArray(value)) return stringify(value);
  const items = value.map((item) => canonical(item, partOf(schema, "")));
  return `[${(schema["x-unordered"] ? items.sort() : items).join()}]`;
}

/** The attributes, as far as they are known before the change is made. The host adds what is stable or an echo. */
function foresee(schema: JsonSchema, { change, old, attributes }: DataPlan): wit.Value {
  if (change === "keep" && old) return wire.value(old.state.attributes ?? {}, old.state.secret);
  if (Object.keys(attributes).length === 0) return wire.value(null, [], [""]);
  const later = fields(schema, "").filter(([, , name]) => attributes[name] === undefined);
  const blanks = Object.fromEntries(later.map(([, , name]) => [name, null]));
  return wire.value({ ...attributes, ...blanks }, [], later.map(([place]) => place));
}
