/** One type twice, planned by the host and by the SDK, and one that goes through `node:fs`. */

import fs from "node:fs";

import { type Infer, type Plan, type Provider, Resource, s } from "sinter-sdk";

const properties = s.object({
  name: s.string({ replace: true }),
  tags: s.optional(s.array(s.string(), { unordered: true })),
  spec: s.optional(
    s.object({ zones: s.optional(s.array(s.string(), { replace: true, unordered: true })), size: s.optional(s.number()) }),
  ),
});
const attributes = s.object({ name: s.string({ echo: "name" }), serial: s.string({ stable: true }), tagged: s.integer() });

type Shape = Infer<typeof properties>;
type Made = Infer<typeof attributes>;

class Implied extends Resource<Shape, Made> {
  description = "";
  properties = properties;
  attributes = attributes;

  create({ name, tags = [] }: Shape) {
    return { id: this.context.uniqueName, attributes: { name, serial: "one", tagged: tags.length } };
  }

  update(_: unknown, shape: Shape) {
    return this.create(shape);
  }

  delete(): void {}
}

class Planned extends Implied {
  planPartial(plan: Plan<Shape, Made>): void {
    if (plan.properties.name !== "overruled") return;
    plan.change = "replace-delete-first";
    plan.attributes.serial = "foreseen";
  }
}

/** What each step gives, or its error's code. The test runs the same steps in Node. */
export function useFiles(root: string): string[] {
  const large = "é".repeat(100_000);
  const steps = [
    () => fs.existsSync(`${root}/a`),
    () => fs.mkdirSync(`${root}/a/b`),
    () => void fs.mkdirSync(`${root}/a/b`, { recursive: true }),
    () => void fs.mkdirSync(`${root}/a/b`, { recursive: true }),
    () => fs.writeFileSync(`${root}/a/key`, large, { mode: 0o600, flag: "wx" }),
    () => fs.writeFileSync(`${root}/a/key`, "", { flag: "wx" }),
    () => fs.readFileSync(`${root}/a/./b/../key`).toString() === large,
    () => fs.writeFileSync(`${root}/a/key`, new DataView(new Uint8Array([0, 104, 105]).buffer, 1), { mode: 0o666 }),
    () => fs.renameSync(`${root}/a/key`, `${root}/key`),
    () => fs.readFileSync(`${root}/key`, "utf8"),
    () => fs.readFileSync(`${root}/a/key`),
    () => fs.existsSync(`${root}/key/below`),
    () => fs.rmdirSync(`${root}/a`),
    () => fs.rmdirSync(`${root}/a/b`),
    () => fs.chmodSync(`${root}/a`, 0o700),
    () => fs.rmSync(`${root}/absent`, { force: true }),
    () => fs.unlinkSync(`${root}/absent`),
    () => fs.readdirSync(root),
  ];
  return steps.map((step) => {
    try {
      return String(step());
    } catch (error) {
      return (error as { code?: string }).code ?? String(error);
    }
  });
}

class Files extends Resource<{ root: string }, { steps: string[] }> {
  description = "";
  properties = s.object({ root: s.string() });
  attributes = s.object({ steps: s.array(s.string()) });

  create({ root }: { root: string }) {
    if (!fs.existsSync(root)) throw new Error("no root");
    return { id: root, attributes: { steps: useFiles(root) } };
  }

  delete(): void {}
}

export default { name: "specimen", version: "0.1.0", types: { Implied, Planned, Files } } satisfies Provider;
