// CommonJS, so that NODE_PATH can say where the plugins are installed.
const js = require("@eslint/js");
const globals = require("globals");
const typescript = require("typescript-eslint");

module.exports = [
  js.configs.recommended,
  ...typescript.configs.recommended.map((config) => ({ ...config, files: ["**/*.ts"] })),
  { languageOptions: { globals: { ...globals.browser, ...globals.node } } },
];
