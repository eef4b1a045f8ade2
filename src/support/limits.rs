//! Every size limit, with its reason. `docs/limits.md` lists the ones that users can meet.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// How much of a file decides its format.
pub const SNIFF_BYTES: usize = 64 * KIB;
/// A record file is read in pieces of this size, so that one large file uses every core.
pub const CHUNK_BYTES: usize = MIB;
/// The same for a bitstream file, whose remarks take about 60 bytes each.
pub const CHUNK_REMARKS: usize = 8 * KIB;
/// One of GCC's records with all those inside it, which are held together.
pub const SCOPE_BYTES: u64 = 256 * MIB as u64;
/// One record or log line. Real ones stay under 100 kB; this stops a file with no separators.
pub const RECORD_BYTES: usize = 16 * MIB;
/// A record that needs the general YAML parser, whose time grows with the square of the nesting.
pub const REFORMATTED_RECORD_BYTES: usize = 64 * KIB;
/// Opening brackets in a text for that parser. A record has one or two for each argument.
pub const YAML_BRACKETS: usize = 1_000;
/// How many times gzip may expand. Records reach 300 if all are one repeat, and zeros 1,030.
pub const EXPANSION: u64 = 500;
/// What any gzip may expand to before that ratio counts.
pub const FREELY_EXPANDED_BYTES: u64 = 64 * MIB as u64;
/// A snapshot's line, which is one routine, or a site's data for comparing, which is held whole.
pub const STORED_LINE_BYTES: u64 = 1024 * MIB as u64;
/// A source's path in a record. Linux opens no longer one.
pub const PATH_BYTES: usize = 4 * KIB;
/// A wasm module, a bitstream file or a file of IR is held whole. Engines refuse larger modules.
pub const MODULE_BYTES: usize = 1024 * MIB;
/// A source file is held whole. SQLite's amalgamation has 9 MB.
pub const SOURCE_BYTES: u64 = 256 * MIB as u64;
/// A loop or a function whose assignments are studied, which can take the square of its size.
pub const STUDIED_CODE_BYTES: usize = 16 * KIB;
/// The functions inlined into one loop whose assignments are studied.
pub const STUDIED_CALLEES: usize = 32;
/// Edges rerouted to count one function's blocks. Real control flow needs a few for each block.
pub const FREQUENCY_STEPS: usize = 20_000_000;
/// Inlined calls copied again, in one file, for callees that changed after they were inlined.
/// Two functions that are inlined into each other in turn would cost the square of their calls.
pub const RECOPIED_CALLS: usize = 200_000;
/// Frames in the call trees of all kernels together, which may each reach the same large library.
pub const KERNEL_FRAMES: usize = 1_000_000;
/// The count of one stack in a profile. Sums of larger ones would not stay exact.
pub const STACK_SAMPLES: f64 = 1e18;
/// Distinct stacks of a profile, with those of their callers. Further samples keep only two frames.
pub const PROFILE_STACKS: usize = 300_000;
/// The machine code of one function. SQLite's interpreter has 50 kB.
pub const FUNCTION_BYTES: usize = 4 * MIB;
/// A function with more blocks gets no loops, since finding them can take the square of that.
pub const FUNCTION_BLOCKS: usize = 20_000;
/// The cases of one switch, and the instructions searched for the address of its table.
pub const JUMP_TABLE_ENTRIES: usize = 20_000;
/// Remark sections looked for in an object file. A universal one has one for each architecture.
pub const OBJECT_SECTIONS: usize = 64;
/// Torn traces in one line of a log. Each is scanned to the line's end.
pub const TORN_IN_A_LINE: usize = 64;
/// Differing copies of one routine that a further one is compared with. Past that, a repeat may get its own row.
pub const COMPARED_COPIES: usize = 128;
/// Problems listed for one input; the rest are counted.
pub const PROBLEMS_PER_INPUT: usize = 20;
/// Findings for one kind of fault in one hint section. A stale module has one at every call.
pub const FAULTS_OF_A_KIND: usize = 10_000;
/// Inlined calls around one instruction, which damage could make a circle. Rust iterators reach
/// a few dozen.
pub const INLINED_FRAMES: usize = 256;
/// Longer symbols stay mangled, since demanglers recurse.
pub const SYMBOL_BYTES: usize = 16 * KIB;
/// Substitutions let a short symbol expand exponentially.
pub const DEMANGLED_BYTES: usize = 64 * KIB;

/// A workload that prints this much is taken to be in an endless loop.
pub const WORKLOAD_OUTPUT_BYTES: u64 = 4096 * MIB as u64;
/// A line of a workload's or a build's output is held whole. A longer one is read in pieces.
pub const OUTPUT_LINE_BYTES: u64 = 256 * KIB as u64;
/// Words of one output that may vary by themselves. With more, none of it is compared.
pub const VARYING_WORDS: usize = 10_000;
/// Refused writes that are remembered of one command.
pub const STOPPED_WRITES: usize = 1_000;
/// A project's text file is held whole, to replace the project's path in it. A larger one is data.
pub const RELOCATED_BYTES: u64 = 32 * MIB as u64;

/// A layout, or a Markdown page with live data. Anything longer is text that belongs elsewhere.
pub const TEMPLATE_BYTES: usize = 64_000;
/// One `{{ … }}` or `{% … %}`. Compiling `x+1+1…` takes the square of its length.
pub const EXPRESSION_BYTES: usize = 2_000;
/// Steps for a layout's page. Writing 64 bytes is a step, so the largest page takes about 16,000.
pub const LAYOUT_STEPS: u64 = 500_000;
/// Steps for a Markdown page, whose functions also charge for their work.
pub const LIVE_STEPS: u64 = 1_000_000;
/// Targets, copies and weights in one call of `flame`.
pub const LIVE_CHARTS: usize = 24;
/// Live data on one page. A loop can repeat a chart's mark at almost no cost in steps.
pub const LIVE_BYTES: usize = 16 * PAGE_BYTES;

/// A page with its layout. Larger ones make browsers slow.
pub const WHOLE_PAGE_BYTES: usize = 1_000_000;
/// What a page's content may take. The layout around it has the rest.
pub const PAGE_BYTES: usize = 900_000;
/// Routine pages when `max-pages` is not set. GitLab Pages allows 200,000 files.
pub const DEFAULT_MAX_PAGES: usize = 20_000;
/// Wasm code that is disassembled whole, the highest ranked first. As text it is twenty times as large.
pub const DISASSEMBLED_BYTES: usize = MIB;
/// Rows on one page of a table.
pub const TABLE_ROWS: usize = 500;
/// Lines on one page of a source file.
pub const SOURCE_PAGE_LINES: usize = 2_000;
/// Highlighted text on one page of a source file; the remarks get the rest of the page.
pub const SOURCE_PAGE_TEXT_BYTES: usize = 300_000;
/// The shown part of a source line. Generated code can be one line of megabytes.
pub const SOURCE_LINE_BYTES: usize = 4_000;
/// The shown part of a name, path or signature in a list or tooltip.
pub const NAME_CHARS: usize = 200;
/// The shown part of a message, or of a name on its own page.
pub const MESSAGE_CHARS: usize = 6_000;

/// Frames in one chart. Shared callees make a full tree grow exponentially.
pub const FLAME_FRAMES: usize = 400;
/// Rows in one chart.
pub const FLAME_DEPTH: usize = 48;
/// Frames for one root in the folded export.
pub const FOLDED_FRAMES: usize = 20_000;
/// Frames in one folded stack, which repeats all its ancestors.
pub const FOLDED_DEPTH: usize = 512;
/// Records of a perf.data that wait to be put in order of time. Each core adds about 1 MB.
pub const UNSORTED_RECORD_BYTES: usize = 128 * MIB;
/// A part of a perf.data's header, such as its table of build ids, which is held whole.
pub const PERF_SECTION_BYTES: u64 = 16 * MIB as u64;
/// Stretches of code mapped by all live processes of a recording. Each fork copies its parent's.
pub const MAPPINGS: usize = 2_000_000;

/// With fewer, 1% of the run is under four samples, and its standard error is over half of it.
pub const ENOUGH_SAMPLES: f64 = 400.0;

/// A function with this share of a workload's instructions is read whole, so that a comparison can
/// tell the code that was inlined into it apart, and show its machine code.
pub const COUNTED_IN_DETAIL: f64 = 0.001;

/// What GitHub Pages and GitLab.com allow a site, unless `max-megabytes` says otherwise.
pub const SITE_MEGABYTES: u64 = 1_000;
/// What GitLab Pages allows a site.
pub const SITE_FILES: u64 = 200_000;
