/** Works out what the schemas imply about a change, and lets the type's own `plan` overrule it. */

import { isObject, pointer, stringify } from "../json.js";
import type { Change } from "../model.js";
import { Composite } from "../resource.js";
import type { JsonSchema } from "../schema.js";
import type { Instance } from "./call.js";
import { propertiesSchema } from "./manifest.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

interface Difference {
  place: string;
  replaces: boolean;
}

export async function propose(
  resource: Instance,
  stored: wit.Existing | undefined,
  desired: wit.Value,
  child: wit.ChildResult | undefined,
): Promise<wit.Proposal> {
  const [old, properties, { unknown }] = [stored && wire.loadExisting(stored), wire.load(desired), desired];
  const changed = old ? differences(propertiesSchema(resource), old.properties, properties, unknown, "") : [];
  const forcing = changed.filter(({ replaces }) => replaces);

  let change: Change = changed.length > 0 || old?.unfinished ? "update" : "keep";
  const halfMade = old?.unfinished === "create" && !(resource instanceof Composite);
  if (forcing.length > 0 || halfMade) change = "replace-create-first";
  if (!old) change = "create";

  let stack: wit.ChildStack | undefined;
  if (unknown.length === 0) {
    change = (await resource.plan?.(old, properties, change)) ?? change;
    if (resource instanceof Composite) stack = wire.childStack(await resource.expand(properties));
  }
  const because = change.startsWith("replace") ? (forcing.length > 0 ? forcing : changed) : [];
  const attributes = child?.outputs ?? foresee(resource.attributes.json, change, old?.state.attributes, desired);
  return { change, because: because.map(({ place }) => place), attributes, child: stack };
}

/** Each place that differs or may differ. */
function differences(schema: JsonSchema, old: unknown, now: unknown, unknown: string[], place: string): Difference[] {
  if (schema.properties && isObject(old) && isObject(now)) {
    return Object.entries(schema.properties)
      .flatMap(([name, part]) => differences(part, old[name], now[name], unknown, pointer(place, name)))
      .map((found) => ({ ...found, replaces: found.replaces || "x-replace" in schema }));
  }
  const unordered = "x-unordered" in schema;
  const same = isKnown(place, unknown) && canonical(old, unordered) === canonical(now, unordered);
  return same ? [] : [{ place, replaces: replaces(schema) }];
}

function isKnown(place: string, unknown: string[]): boolean {
  return !unknown.some((it) => `${it}/`.startsWith(`${place}/`) || place.startsWith(`${it}/`));
}

function replaces(schema: JsonSchema): boolean {
  return "x-replace" in schema || Object.values(schema.properties ?? {}).some(replaces);
}

function canonical(value: unknown, unordered = false): string {
  if (isObject(value)) return `{${canonical(Object.entries(value), true)}}`;
  if (!Array.isArray(value)) return stringify(value);
  const items = value.map((item) => canonical(item));
  return `[${(unordered ? items.sort() : items).join()}]`;
}

/** The attributes, as far as they are known before `change` is made. */
function foresee(schema: JsonSchema, change: Change, old: wire.Data | undefined, desired: wit.Value): wit.Value {
  const attributes: wire.Data = {};
  const later: string[] = [];
  for (const [name, part] of Object.entries(schema.properties ?? {})) {
    const echoed = part["x-echo"] as string | undefined;
    attributes[name] = null;
    if (change === "keep" || (change === "update" && "x-stable" in part)) {
      attributes[name] = old?.[name] ?? null;
    } else if (echoed && isKnown(echoed, desired.unknown)) {
      attributes[name] = wire.load(desired)[echoed.slice(1)] ?? null;
    } else {
      later.push(pointer("", name));
    }
  }
  return wire.value(attributes, later);
}
