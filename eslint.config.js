import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["site/", "target/"] },
  js.configs.recommended,
  { files: ["themes/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
];
