/** Does what its argument says, as probe.py does. */

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { concat, type Input, secret, Stack } from "../../../examples/programs/typescript/sinter-program.js";

const DATA = ["${a.b} $${c}", { get_file: "x" }, { if: { get_param: "${y}" } }, 123456789012345678901234567890n];
const PASSWORD = 'hunter2 "$${a}" %{b} \\ \n\x01 é😀';

async function chain(stack: Stack, mode?: string): Promise<void> {
  const network = stack.resource("network", "api::Resource", { path: "/nets", body: { name: "net", size: 2 } });
  const size = await network.attribute<number>("response", "size").get(1);
  if (mode === "raise") throw new Error("halfway");
  if (mode === "crash") process.exit(9);
  if (mode === "quit") process.exit(0);
  for (let index = 0; index < (mode === "fewer" ? 1 : size); index++) {
    const name = network.attribute<string>("response", "name").apply((text) => text.toUpperCase());
    const body = { name: concat(name, "-", index), uses: network.id };
    stack.resource(`host${index}`, "api::Resource", { path: "/hosts", body });
  }
  stack.resource("last", "test::Value", { value: size });
  stack.output("network", network.id);
}

await Stack.run(async (stack) => {
  const mode = process.argv[2];
  if (mode === "wide") {
    for (let index = 0; index < 20; index++) {
      stack.resource(`r${index}`, "api::Resource", { path: "/wide", body: {} });
    }
  } else if (mode === "data") {
    const resource = stack.resource("value", "test::Value", { value: DATA });
    stack.output("referred", resource.attribute("value"));
    stack.output("fetched", await resource.attribute<Input>("value").get(null));
    stack.output("joined", concat("$", resource.attribute("value", 0), "<0>"));
    stack.output("keyed", stack.resource("keyed", "test::Value", { value: { "${a}": 1 } }).attribute("value", "${a}"));
  } else if (mode === "secret") {
    const text = stack.resource("text", "test::Value", { value: secret(PASSWORD) });
    const plain = stack.resource("plain", "test::Value", { value: { a$b: ["seen"] } });
    const seen = plain.attribute<string>("value", "a$b", 0);
    stack.output("passed", text.attribute("value"));
    stack.output("data", secret(DATA));
    stack.output("joined", concat("password=", secret(PASSWORD)));
    stack.output("made", secret([seen, concat(seen, "!"), seen.apply((it) => it.toUpperCase())]));
    stack.output("open", seen);
  } else if (mode === "peek") {
    await stack.resource("token", "random::Password", { length: 20 }).attribute("value").get("");
  } else if (mode === "read") {
    const found = stack.read("found", "api::Resource", "id-1", { path: "/nets" });
    stack.output("name", found.attribute("response", "name"));
  } else if (mode === "idle") {
    while (!existsSync("wake")) await sleep(50);
  } else {
    await chain(stack, mode);
  }
});
