/** The component's entry point: the interfaces that it exports. */

import "./fetch.js";

import { Failure, NeedsReplacement } from "../failures.js";
import { connection } from "../http.js";
import { parse } from "../json.js";
import { Composite } from "../resource.js";
import { call, finders, instances } from "./call.js";
import { conclude, converge, delegate } from "./composite.js";
import { describe, describeLookUps } from "./manifest.js";
import { propose } from "./plan.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

export const lifecycle = {
  describe,

  create: (context: wit.Context, operation: wit.Operation, properties: wit.Value) =>
    call(instances, context, { properties, operation, creating: true }, async (resource) => {
      if (resource instanceof Composite) return converge(resource, properties);
      return wire.progress(await resource.create(wire.load(properties)));
    }),

  update: (context: wit.Context, operation: wit.Operation, old: wit.Existing, properties: wit.Value) =>
    call(instances, context, { properties, operation }, async (resource) => {
      if (resource instanceof Composite) return converge(resource, properties, old.state);
      if (!resource.update) throw new NeedsReplacement("this type cannot be updated in place");
      return wire.progress(await resource.update(wire.loadExisting(old), wire.load(properties)));
    }),

  delete: (context: wit.Context, operation: wit.Operation, old: wit.Existing) =>
    call(instances, context, { properties: old.properties, operation }, async (resource) => {
      if (resource instanceof Composite) return delegate({ tag: "delete" }, old.state);
      return wire.progress(await resource.delete(wire.loadExisting(old)));
    }),

  checkComplete(context: wit.Context, operation: wit.Operation, check: wit.Check) {
    const creating = check.verb.tag === "create" && !check.state;
    // The create was accepted, so its object may exist without a state.
    connection.wrote = creating;
    return call(instances, context, { properties: check.properties, operation, creating }, async (resource) => {
      if (resource instanceof Composite) return conclude(check);
      if (!resource.check) throw new Error(`${context.typeName} answered Pending, so it needs a check method`);
      const answer = resource.check({
        verb: wire.loadVerb(check.verb),
        properties: wire.load(check.properties),
        state: check.state && wire.loadState(check.state),
        checkpoint: wire.loadOpaque(check.checkpoint),
        old: check.old && wire.loadExisting(check.old),
      });
      return wire.progress(await answer);
    });
  },
};

export const planning = {
  plan: (context: wit.Context, old: wit.Existing | undefined, properties: wit.Value, child?: wit.ChildResult) =>
    call(instances, context, { properties }, (resource) => propose(resource, old, properties, child)),
};

export const reading = {
  read: (context: wit.Context, id: string, properties: wit.Value, state?: wit.State) =>
    call(instances, context, { properties }, async (resource) => {
      if (resource instanceof Composite || !resource.read) throw new Failure(`${context.typeName} cannot be read`);
      const found = await resource.read(id, wire.load(properties), state && wire.loadState(state));
      if (!found) return undefined;
      const unknown = { data: "null", secret: [], unknown: [""] };
      const compared = found.unchecked && state ? unknown : wire.value(found.properties, found.secret);
      return { properties: compared, state: wire.state(found.state) };
    }),
};

export const actions = {
  supported(typeName: string): string[] {
    const resource = instances.get(typeName);
    return resource instanceof Composite ? ["suspend", "resume"] : Object.keys(resource?.actions ?? {});
  },

  act: (context: wit.Context, operation: wit.Operation, action: wit.Action, old: wit.Existing) =>
    call(instances, context, { properties: old.properties, operation }, async (resource) => {
      if (resource instanceof Composite) return delegate({ tag: "act", val: action }, old.state);
      const method = resource.actions[action.name];
      if (!method) throw new Failure(`${context.typeName} has no action ${action.name}`);
      return wire.progress(await method(wire.loadExisting(old), (parse(action.arguments) ?? {}) as wire.Data));
    }),
};

export const upgrades = {
  upgrade: (context: wit.Context, fromVersion: number, old: wit.Existing) =>
    call(instances, context, old, async (resource) => {
      if (!resource.upgrade) return old;
      const { properties, state, secret } = await resource.upgrade(fromVersion, wire.loadExisting(old));
      return { ...old, properties: wire.value(properties, secret), state: wire.state(state) };
    }),
};

export const lookUps = {
  supported: describeLookUps,

  lookUp: (context: wit.Context, properties: wit.Value) =>
    call(finders, context, { properties }, async (finder) => {
      const matches = await finder.find(wire.load(properties));
      return matches.map(({ attributes, secret }) => wire.value(attributes, secret));
    }),
};
