// Records a Node program that uses WebAssembly, for perfsite:
//
//   node -r ./perfsite-wasm.cjs app.js
//
// At exit it writes perfsite.cpuprofile to the folder that Node was started in, and the hints that
// V8 measured for each module to a file beside that module. Node processes that it starts are
// recorded too. Only the main thread of each is.
"use strict";

const childProcess = require("node:child_process");
const crypto = require("node:crypto");
const fs = require("node:fs");
const inspector = require("node:inspector");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const os = require("node:os");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { types } = require("node:util");
const v8 = require("node:v8");
const { isMainThread } = require("node:worker_threads");
const zlib = require("node:zlib");

const PROFILE = "perfsite.cpuprofile";
const SAMPLE_MICROSECONDS = 500;
/** Recorded modules and instances stay in memory, and some programs make thousands. */
const MODULES = 64;
const INSTANCES = 8;
/** V8 aborts if it is asked for hints after it has optimized a function, as these flags may make it. */
const OPTIMIZING_FLAG = /^--\S*(liftoff|wasm.(dynamic|tier|eager|lazy))|^--(experimental.)?wasm.compilation.hints/;
/** @type {NodeJS.Signals[]} */
const STOPPING_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];
const CUSTOM_SECTION = 0;
const CODE_SECTION = 10;
const HEADER_BYTES = 8;
/** How V8's hints end when they list no function: a section's name, and a 0 padded to five bytes. */
const NO_CALL_TARGETS = Buffer.from("metadata.code.call_targets\x80\x80\x80\x80\x00", "latin1");

/** @typedef {{ bytes: Buffer, instances: WebAssembly.Instance[] }} Recorded */
/** @typedef {import("node:inspector").Profiler.Profile} Profile */

/** Tells a child process the folder and the time in which the first process started. */
const START_VARIABLE = "PERFSITE_WASM_START";
const isChild = START_VARIABLE in process.env;
/** @type {[string, number]} */
const [startFolder, startTime] = isChild ? JSON.parse(process.env[START_VARIABLE] ?? "") : [process.cwd(), Date.now()];
/** The `.wasm` files that the program has read. @type {Set<string>} */
const filesRead = new Set();
/** By a hash of the module's bytes. @type {Map<string, Recorded>} */
const recorded = new Map();
/** @type {WeakMap<WebAssembly.Module, Recorded>} */
const recordOf = new WeakMap();

/** A child says nothing, since its parent may read what it prints. @param {string} message */
function say(message) {
  if (!isChild) process.stderr.write(`perfsite: ${message}\n`);
}

/**
 * Puts `wrapper` in the place of a function. It gets a way to call the original, and the arguments.
 * @param {any} owner
 * @param {string} name
 * @param {(original: (...args: any[]) => any, args: any[]) => any} wrapper
 */
function wrap(owner, name, wrapper) {
  if (typeof owner[name] !== "function") return;
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, args) => wrapper((...given) => Reflect.apply(target, self, given), args),
    construct: (target, args, kind) => wrapper((...given) => Reflect.construct(target, given, kind), args),
  });
}

// Watching the program

/** Node has modules of its own, such as its HTTP parser. @returns {boolean} */
function isCalledByNode() {
  const callers = String(new Error().stack).split("\n").slice(1);
  return callers.find((line) => !line.includes(__filename))?.includes("node:internal/deps/") ?? false;
}

/**
 * The record for a module's bytes. They are copied, since the program may reuse its buffer.
 * @param {unknown} source
 * @returns {Recorded | undefined}
 */
function recordFor(source) {
  const bytes = ArrayBuffer.isView(source)
    ? Buffer.from(source.buffer, source.byteOffset, source.byteLength)
    : types.isAnyArrayBuffer(source) && Buffer.from(source);
  if (!bytes || isCalledByNode()) return undefined;
  const hash = crypto.createHash("sha256").update(bytes).digest("hex");
  if (!recorded.has(hash) && recorded.size < MODULES) {
    recorded.set(hash, { bytes: Buffer.from(bytes), instances: [] });
  }
  return recorded.get(hash);
}

/**
 * Notes what the program got from `WebAssembly`: a module, an instance, or both.
 * @param {any} result
 * @param {Recorded | undefined} record
 * @returns {any} The result.
 */
function note(result, record) {
  if (!record) return result;
  for (const made of [result, result.module, result.instance]) {
    if (made instanceof WebAssembly.Module) recordOf.set(made, record);
    if (made instanceof WebAssembly.Instance) {
      record.instances = [...record.instances, made].slice(-INSTANCES);
    }
  }
  return result;
}

function watchWebAssembly() {
  /** @param {any} source Bytes or a module. @returns {Recorded | undefined} */
  const recordOfSource = (source) => recordOf.get(source) ?? recordFor(source);
  for (const name of ["Module", "Instance"]) {
    wrap(WebAssembly, name, (original, args) => note(original(...args), recordOfSource(args[0])));
  }
  for (const name of ["compile", "instantiate"]) {
    wrap(WebAssembly, name, (original, args) => {
      const record = recordOfSource(args[0]);
      return original(...args).then((/** @type {unknown} */ result) => note(result, record));
    });
  }
  for (const name of ["compileStreaming", "instantiateStreaming"]) {
    wrap(WebAssembly, name, async (original, [source, ...rest]) => {
      const response = await source;
      const copy = response instanceof Response && !response.bodyUsed ? response.clone() : undefined;
      const result = await original(response, ...rest);
      return note(result, recordFor(await copy?.arrayBuffer()));
    });
  }
}

function watchFiles() {
  /** @type {Parameters<typeof wrap>[2]} */
  const noteFile = (original, args) => {
    const [file] = args;
    const name = file instanceof URL && file.protocol === "file:" ? fileURLToPath(file) : file;
    if (typeof name === "string" && name.endsWith(".wasm")) filesRead.add(path.resolve(name));
    return original(...args);
  };
  for (const name of ["readFileSync", "readFile", "openSync", "open"]) wrap(fs, name, noteFile);
  for (const name of ["readFile", "open"]) wrap(fs.promises, name, noteFile);
  syncBuiltinESMExports();
}

/**
 * Calls `finish` once, after the program's own exit handlers.
 * @param {() => void} finish
 */
function atExit(finish) {
  let isDone = false;
  const finishOnce = () => {
    if (isDone) return;
    isDone = true;
    try {
      finish();
    } catch (error) {
      say(`the recording could not be saved: ${error}`);
    }
  };
  wrap(process, "emit", (original, args) => {
    try {
      return original(...args);
    } finally {
      if (args[0] === "exit") finishOnce();
    }
  });
  wrap(process, "reallyExit", (original, args) => {
    finishOnce();
    return original(...args);
  });

  // A program may clean up after a signal, and then send that signal to itself.
  wrap(process, "kill", (original, args) => {
    const [pid, signal = "SIGTERM"] = args;
    const ends = pid === process.pid && STOPPING_SIGNALS.includes(signal) && process.listenerCount(signal) === 0;
    if (ends) finishOnce();
    return original(...args);
  });

  // A server ends by a signal. Only a server gets a handler, because a handler keeps Ctrl-C from
  // stopping a program while it computes.
  let isServer = false;
  wrap(net.Server.prototype, "listen", (original, args) => {
    for (const signal of isServer ? [] : STOPPING_SIGNALS) {
      process.prependOnceListener(signal, () => process.listenerCount(signal) === 0 && process.kill(process.pid, signal));
    }
    isServer = true;
    return original(...args);
  });
}

// V8's hints

/**
 * Makes V8 count calls. It then runs all WebAssembly without optimizing it.
 * @returns {((instance: WebAssembly.Instance) => void) | undefined} Has V8 write its file of hints.
 */
function startCounting() {
  const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS ?? "").split(" ")];
  const conflict = flags.find((flag) => OPTIMIZING_FLAG.test(flag));
  if (conflict) return void say(`V8 cannot give hints under ${conflict}, so only a profile is recorded.`);
  v8.setFlagsFromString("--allow-natives-syntax");
  try {
    const generate = new Function("instance", "%GenerateWasmCompilationHints(instance)");
    v8.setFlagsFromString("--wasm-generate-compilation-hints");
    return (instance) => generate(instance);
  } catch {
    return void say(`Node ${process.versions.node} cannot give hints, so only a profile is recorded. Hints need Node 26.`);
  }
}

/**
 * Splits off the section at `start`.
 * @param {Buffer} bytes
 * @param {number} start
 * @returns {{ id: number, content: Buffer, end: number }}
 */
function sectionAt(bytes, start) {
  let [size, scale, at] = [0, 1, start + 1];
  do {
    size += (bytes[at] & 0x7f) * scale;
    scale *= 0x80;
  } while (bytes[at++] & 0x80);
  return { id: bytes[start], content: bytes.subarray(at, at + size), end: at + size };
}

/**
 * A section with a checksum of the module's code, by which perfsite knows stale hints.
 * @param {Buffer} module
 * @returns {Buffer}
 */
function checksumSection(module) {
  let section = sectionAt(module, HEADER_BYTES);
  while (section.id !== CODE_SECTION && section.end < module.length) section = sectionAt(module, section.end);
  const checksum = Buffer.alloc(4);
  checksum.writeUInt32LE(zlib.crc32(section.content));
  return customSection("perfsite.code_crc32", checksum);
}

/** Both parts are short, so a byte holds each size. @param {string} name @param {Buffer} content @returns {Buffer} */
function customSection(name, content) {
  return Buffer.concat([Buffer.from([CUSTOM_SECTION, 1 + name.length + content.length, name.length]), Buffer.from(name), content]);
}

/**
 * Has V8 take an instance's counts, which replace earlier ones for the functions that it ran.
 * @param {WebAssembly.Instance} instance
 * @param {(instance: WebAssembly.Instance) => void} generate
 * @returns {{ hints: Buffer, weight: number } | undefined} Nothing if no function has counts. The
 * weight grows with the calls that ran and with their frequencies.
 */
function count(instance, generate) {
  generate(instance);
  const [file] = fs.readdirSync(".");
  if (!file) return undefined;
  const hints = fs.readFileSync(file);
  // If no function has counts, the size of the frequency section is whatever was in V8's memory.
  // The last section lists the same functions and is always whole, so it is asked first.
  if (hints.subarray(-NO_CALL_TARGETS.length).equals(NO_CALL_TARGETS)) return undefined;
  const frequencies = sectionAt(hints, sectionAt(hints, 0).end);
  return { hints, weight: frequencies.content.reduce((sum, byte) => sum + byte, 0) };
}

/**
 * V8's hint sections for a module. V8 cannot add up instances, so the busiest has the last word.
 * @param {Recorded} record
 * @param {(instance: WebAssembly.Instance) => void} generate
 * @returns {Buffer | undefined} Nothing if none of its functions ran.
 */
function hintsOf({ bytes, instances }, generate) {
  // V8 writes to the working directory, under a name of its own.
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "perfsite-"));
  process.chdir(scratch);
  try {
    const weights = instances.map((instance) => count(instance, generate)?.weight ?? 0);
    const busiest = count(instances[weights.indexOf(Math.max(...weights))], generate);
    return busiest && Buffer.concat([busiest.hints, checksumSection(bytes)]);
  } finally {
    process.chdir(startFolder);
    fs.rmSync(scratch, { recursive: true });
  }
}

// Saving

/**
 * The file that holds a module, if its folder can be written to.
 * @param {Buffer} bytes
 * @returns {string | undefined}
 */
function fileOf(bytes) {
  // Node reads a module that is imported where this script cannot see it.
  const folders = [path.dirname(path.resolve(startFolder, process.argv[1] ?? "app.js")), startFolder];
  const nearby = folders.filter(fs.existsSync).flatMap((folder) => fs.readdirSync(folder).map((name) => path.join(folder, name)));
  return [...filesRead, ...nearby.filter((file) => file.endsWith(".wasm"))].find((file) => {
    try {
      fs.accessSync(path.dirname(file), fs.constants.W_OK);
      return fs.readFileSync(file).equals(bytes);
    } catch {
      return false;
    }
  });
}

/**
 * Saves a module that came from no file, such as one that is embedded in a script.
 * @param {Buffer} bytes
 * @param {string} hash
 * @returns {string}
 */
function saveCopy(bytes, hash) {
  const file = path.join(startFolder, `module-${hash.slice(0, 8)}.wasm`);
  fs.writeFileSync(file, bytes);
  say(`found no file for a module, or cannot write beside it, so saved a copy as ${typed(file)}`);
  return file;
}

/** A path as the user would type it. @param {string} file @returns {string} */
function typed(file) {
  const relative = path.relative(startFolder, file);
  return /[^\w./@\\:-]/.test(relative) ? `'${relative.replaceAll("'", "'\\''")}'` : relative;
}

/** @param {Profile} profile @returns {number} */
function samplesInWasm(profile) {
  const inWasm = profile.nodes.filter(({ callFrame }) => /^wasm:|\.wasm$/.test(callFrame.url));
  return inWasm.reduce((sum, node) => sum + (node.hitCount ?? 0), 0);
}

/** Whether a process of this run wrote the file. @param {string} file @returns {boolean} */
function isOfThisRun(file) {
  return (fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) > startTime;
}

/**
 * If several processes ran a module, the file keeps the hints of one, and says that there were more.
 * @param {string} file
 * @param {Buffer} hints
 * @param {boolean} isBusiest
 */
function saveHints(file, hints, isBusiest) {
  if (!isOfThisRun(file)) return fs.writeFileSync(file, hints);
  fs.writeFileSync(file, Buffer.concat([isBusiest ? hints : fs.readFileSync(file), customSection("perfsite.partial", Buffer.alloc(0))]));
}

/**
 * Whether another process of this run, such as a child, has saved a profile with more WebAssembly.
 * @param {Profile} profile
 * @returns {boolean}
 */
function isOutdone(profile) {
  try {
    const file = path.join(startFolder, PROFILE);
    return isOfThisRun(file) && samplesInWasm(JSON.parse(fs.readFileSync(file, "utf8"))) > samplesInWasm(profile);
  } catch {
    return false;
  }
}

/**
 * @param {Profile} profile
 * @param {ReturnType<typeof startCounting>} generate
 */
function save(profile, generate) {
  const used = [...recorded].filter(([, record]) => record.instances.length > 0);
  // A launcher such as npm exits last, and must not replace the recording of the program itself.
  if (used.length === 0) {
    say(`this process ran no WebAssembly on its main thread. A child process that does writes ${PROFILE} when it exits by itself.`);
    return say(`then run: perfsite build MODULE.wasm --profile ${PROFILE}`);
  }
  const isKept = !isOutdone(profile);
  if (isKept) fs.writeFileSync(path.join(startFolder, PROFILE), JSON.stringify({ ...profile, isUnoptimized: generate !== undefined }));
  say(isKept ? `wrote ${PROFILE}` : "another process ran more WebAssembly than this one, so its profile is kept.");

  // V8 announces its file on standard output, which belongs to the program.
  fs.closeSync(1);
  fs.openSync(os.devNull, "w");
  const files = used.map(([hash, record]) => {
    const file = fileOf(record.bytes) ?? saveCopy(record.bytes, hash);
    const hints = generate && hintsOf(record, generate);
    if (hints) {
      saveHints(`${file}-no-header`, hints, isKept);
      say(`wrote the hints for ${typed(file)} to ${typed(`${file}-no-header`)}`);
    } else if (generate) {
      say(`V8 counted no calls in ${typed(file)}, so there are no hints for it.`);
    }
    return typed(file);
  });
  say(`next, run: perfsite build ${files.join(" ")} --profile ${PROFILE}`);
}

/**
 * What a child process needs in its environment to load the recorder.
 * @param {unknown[]} words Its command.
 * @param {string | undefined} options Its `NODE_OPTIONS`.
 * @returns {Record<string, string>}
 */
function recordingVariables(words, options = "") {
  // A Node that runs with permissions may not read this file.
  if (/--(experimental-)?permission/.test([...words, options].join(" "))) return {};
  const required = `--require "${__filename.replace(/["\\]/g, "\\$&")}"`;
  return {
    NODE_OPTIONS: options.includes(required) ? options : `${options} ${required}`.trim(),
    [START_VARIABLE]: JSON.stringify([startFolder, startTime]),
  };
}

/** Makes every Node process that this one starts load the recorder. */
function watchChildren() {
  // A forked process inherits `-r`, and may start in another folder.
  process.execArgv = process.execArgv.map((word) => (path.resolve(word) === __filename ? __filename : word));
  // Every way to start a process without waiting for it ends here.
  wrap(childProcess.ChildProcess.prototype, "spawn", (original, [options]) => {
    /** @type {string[]} */
    const pairs = options.envPairs ?? [];
    const given = pairs.find((pair) => pair.startsWith("NODE_OPTIONS="))?.slice("NODE_OPTIONS=".length);
    const added = recordingVariables(options.args ?? [], given);
    const kept = pairs.filter((pair) => !Object.hasOwn(added, pair.split("=")[0]));
    return original({ ...options, envPairs: [...kept, ...Object.entries(added).map((pair) => pair.join("="))] });
  });
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    wrap(childProcess, name, (original, [command, ...rest]) => {
      const words = rest.filter(Array.isArray);
      const options = rest.find((given) => given && !Array.isArray(given)) ?? {};
      const given = options.env ?? process.env;
      // Node passes on inherited variables too.
      const added = Object.entries(recordingVariables([command, ...words.flat()], given.NODE_OPTIONS));
      const env = Object.create(given, Object.fromEntries(added.map(([key, value]) => [key, { value, enumerable: true }])));
      return original(command, ...words, { ...options, env });
    });
  }
}

function record() {
  watchChildren();
  // `--jitless` leaves it out.
  if (typeof WebAssembly === "undefined") return;
  const session = new inspector.Session();
  try {
    session.connect();
  } catch {
    // The process that runs `node --test` has no profiler. Those that run the tests do.
    return;
  }
  const generate = startCounting();
  watchFiles();
  watchWebAssembly();
  session.post("Profiler.enable");
  session.post("Profiler.setSamplingInterval", { interval: SAMPLE_MICROSECONDS });
  session.post("Profiler.start");
  atExit(() => {
    /** @type {Profile | undefined} */
    let profile;
    // A session on the main thread answers before `post` returns.
    session.post("Profiler.stop", (_, result) => (profile = result?.profile));
    session.disconnect();
    if (!profile) throw new Error("V8's profiler gave no profile");
    save(profile, generate);
  });
}

if (isMainThread) record();
