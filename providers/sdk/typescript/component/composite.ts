/** The life of a `Composite`: each operation is handed to its child stack. */

import { Failure } from "../failures.js";
import type { Composite } from "../resource.js";
import * as wire from "./wire.js";
import type * as wit from "./wit.js";

export function delegate(work: wit.ChildWork, state: wit.State): wit.Progress {
  return { tag: "child", val: { work, state, checkpoint: new Uint8Array() } };
}

export async function converge(
  resource: Composite<wire.Data, wire.Data>,
  properties: wit.Value,
  state = wire.state({ id: resource.context.uniqueName }),
): Promise<wit.Progress> {
  return delegate({ tag: "converge", val: wire.childStack(await resource.expand(wire.load(properties))) }, state);
}

export function conclude({ verb, state, child }: wit.Check): wit.Progress {
  if (child?.tag === "failed") throw new Failure(child.val);
  if (child?.tag === "cancelled") throw new Failure("the child stack was cancelled");
  if (verb.tag === "delete") return { tag: "done" };
  if (child?.tag !== "complete" || !state) throw new Failure("the child stack is missing");
  return { tag: "done", val: verb.tag === "act" ? state : { ...state, attributes: child.val.outputs } };
}
