import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["site/", "target/", "tests/fixtures/"] },
  js.configs.recommended,
  {
    files: ["themes/**/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
    // The scripts share one scope. `npm run types` sees them together, and finds undefined names.
    rules: { "no-undef": "off" },
  },
  { files: ["starters/*.cjs"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
