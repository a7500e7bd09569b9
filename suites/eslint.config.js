import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { files: ["suites/**/*.js"], languageOptions: { globals: globals.node } },
  { files: ["crates/**/*.js"], languageOptions: { globals: globals.browser } },
];
