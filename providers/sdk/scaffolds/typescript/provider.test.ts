import assert from "node:assert/strict";
import { test } from "node:test";

import { Greeting } from "./provider.js";

test("create greets", () => {
  const greeting = new Greeting();
  const operation = { key: "1", uncertain: false, abandoned: false };
  greeting.context = { stack: "demo", resourceName: "hello", uniqueName: "hello", ...operation };
  assert.equal(greeting.create({ name: "Ann", greeting: "Hello" }).attributes?.message, "Hello, Ann!");
});
