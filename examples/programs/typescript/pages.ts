/** Writes a page for each argument, an index of their checksums, and a secret. */

import { concat, Stack } from "./sinter-program.js";

await Stack.run((stack) => {
  const token = stack.resource("token", "random::Password", { length: 32 }).attribute("value");
  stack.resource("env", "site::File", { path: ".env", content: concat("TOKEN=", token, "\n") });

  const links = process.argv.slice(2).map((name) => {
    const properties = { path: `${name}.html`, content: `<h1>${name}</h1>\n` };
    const page = stack.resource(`page-${name}`, "site::File", properties);
    const version = page.attribute<string>("sha256").apply((digest) => digest.slice(0, 8));
    return concat(page.attribute("path"), "?v=", version, "\n");
  });

  const index = stack.resource("index", "site::File", { path: "index.txt", content: concat("Pages:\n", ...links) });
  stack.output("index", index.attribute("path"));
  stack.output("token", token);
});
