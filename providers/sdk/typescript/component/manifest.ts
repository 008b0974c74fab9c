/** Describes the provider to the host. */

import provider from "sinter-provider";

import { stringify } from "../json.js";
import { Composite } from "../resource.js";
import { type JsonSchema, object } from "../schema.js";
import { finders, type Instance, instances } from "./call.js";

export function propertiesSchema(resource: Instance): JsonSchema {
  const schema = { ...resource.properties.json };
  if (resource instanceof Composite || !resource.read) schema["x-read"] = false;
  if (resource instanceof Composite) return schema;
  if (!resource.plan && !resource.planPartial) schema["x-plan"] = false;
  if (!resource.update) schema["x-replace"] = true;
  return schema;
}

export function describe(): object {
  return {
    name: provider.name,
    version: provider.version,
    configSchema: stringify((provider.config ?? object({})).json),
    needs: Object.entries(provider.needs ?? {}).map(([capability, reason]) => ({ capability, reason })),
    resourceTypes: [...instances].map(([name, resource]) => ({
      name,
      description: resource.description,
      propertiesSchema: stringify(propertiesSchema(resource)),
      // An object that is still being made may have no attributes yet.
      attributesSchema: stringify({ ...resource.attributes.json, required: [] }),
      stateVersion: resource.stateVersion,
      repeatableCreate: resource instanceof Composite || resource.repeatableCreate,
    })),
  };
}

export function describeLookUps(): object[] {
  return [...finders].map(([name, { description, properties, attributes }]) => ({
    name,
    description,
    propertiesSchema: stringify(properties.json),
    attributesSchema: stringify(attributes.json),
  }));
}
