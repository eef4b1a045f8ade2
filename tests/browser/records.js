// Records in LLVM's layout, all in a.c.
export function record(tag, pass, name, line, routine, ...args) {
  const head = `--- !${tag}\nPass: ${pass}\nName: ${name}\nDebugLoc: { File: a.c, Line: ${line}, Column: 1 }`;
  return `${head}\nFunction: '${routine}'\nArgs:\n${args.map((arg) => `  - ${arg}\n`).join("")}...\n`;
}
export const size = (line, routine, count) => record("Analysis", "asm-printer", "InstructionCount", line, routine, `NumInstructions: '${count}'`);
export const loop = (line, routine) => record("Missed", "loop-vectorize", "MissedDetails", line, routine, "String: loop not vectorized");
export const inlined = (callee, caller) => record("Passed", "inline", "Inlined", 1, caller, `Callee: ${callee}`, "String: ' inlined into '", `Caller: ${caller}`);
