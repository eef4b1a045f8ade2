//! Picks the flags that can change the generated code out of a compiler's arguments.
//!
//! The result is published. So a value is kept only if it is a number, or if its flag is known to take
//! one of a few words. Any other value may be a path or a private name.

use itertools::Itertools;
use ustr::Ustr;

/// The next argument is a value of these, whatever it looks like.
const WITH_OTHER_VALUE: &str = "-o -x -I -L -MF -MT -MQ -MJ -include -imacros -isystem -iquote \
    -idirafter -isysroot -dumpdir -dumpbase -dumpbase-ext -Xlinker -Xassembler -main-file-name";

/// The starts of flags that change only messages, debug information, side files or the link.
/// Those that `collect` adds are among them.
const WITHOUT_EFFECT: &str = "save-optimization-record optimization-record opt-info diagnostics- \
    color-diagnostics caret-diagnostics ansi-escape-codes message-length max-errors error-limit \
    show- template-backtrace-limit macro-backtrace-limit debug- standalone-debug limit-debug-info \
    eliminate-unused-debug var-tracking dwarf file-prefix-map file-compilation-dir macro-prefix-map \
    coverage-prefix-map profile-prefix-map canon-prefix-map random-seed record- dump- time- \
    mem-report stack-usage callgraph-info verbose-asm crash-diagnostics use-ld pch- deps- module \
    prebuilt-module working-directory preprocessed pre-include intrinsic-modules-path \
    lto-jobs ident";

const TAKES_A_WORD: &str = "std stdlib target offload-arch march mcpu mtune mfpu mfloat-abi mabi \
    mcmodel mfpmath mrecip mtls-dialect mbranch-protection mindirect-branch mfunction-return \
    mprefer-vector-width mveclibabi msve-vector-bits flto flto-partition ffp-contract ffp-model \
    ffp-exception-behavior fdenormal-fp-math fexcess-precision fcomplex-arithmetic fvisibility \
    fsanitize fno-sanitize fsanitize-trap fveclib fvect-cost-model fsimd-cost-model ftls-model \
    fcf-protection fopenmp fopenmp-targets ftrivial-auto-var-init fzero-call-used-regs \
    fprofile-update freorder-blocks-algorithm \
    opt-level lto panic target-cpu target-feature relocation-model code-model";

/// Each use of these adds to the earlier ones.
const CUMULATIVE: [&str; 4] = ["fsanitize", "fno-sanitize", "offload-arch", "target-feature"];

/// The macros by which the standard libraries add or drop checks.
const MACROS: &str =
    "NDEBUG _FORTIFY_SOURCE _GLIBCXX_ASSERTIONS _GLIBCXX_DEBUG _LIBCPP_HARDENING_MODE";

/// GCC's driver adds these to a command that does not choose otherwise.
const GCC_DEFAULTS: [&str; 4] =
    ["-mtune=generic", "-march=x86-64", "-mlittle-endian", "-mabi=lp64"];

const RUSTC_SETTINGS: &str = "opt-level lto linker-plugin-lto codegen-units incremental target-cpu \
    target-feature panic overflow-checks debug-assertions force-frame-pointers relocation-model \
    code-model no-redzone no-vectorize-loops no-vectorize-slp no-prepopulate-passes \
    inline-threshold profile-use profile-generate instrument-coverage control-flow-guard";

const SWITCH_VALUES: [&str; 8] = ["y", "yes", "on", "true", "n", "no", "off", "false"];

struct Flag {
    /// A later flag of the same key overrides this one.
    key: String,
    text: String,
}

pub fn of_clang<'a>(args: impl IntoIterator<Item = &'a str>) -> Vec<Ustr> {
    let (mut flags, mut args) = (Vec::new(), args.into_iter());
    while let Some(arg) = args.next() {
        let mut value = || args.next().unwrap_or_default();
        flags.extend(match arg {
            "-D" | "-U" => of_macro(arg, value()),
            "-mllvm" => of_llvm("-mllvm ", value()),
            "--param" => setting("--param=", value()),
            "-target" => setting("--", &format!("target={}", value())),
            _ if is_among(WITH_OTHER_VALUE, arg) => {
                value();
                None
            }
            _ => of_c_compiler(arg),
        });
    }
    in_effect(flags)
}

pub fn of_gcc<'a>(args: impl IntoIterator<Item = &'a str>) -> Vec<Ustr> {
    let mut flags = of_clang(args);
    flags.retain(|flag| !GCC_DEFAULTS.contains(&flag.as_str()));
    flags
}

pub fn of_rustc<'a>(args: impl IntoIterator<Item = &'a str>) -> Vec<Ustr> {
    let (mut flags, mut args) = (Vec::new(), args.into_iter());
    while let Some(arg) = args.next() {
        let codegen = match arg {
            "-C" | "--codegen" => args.next(),
            "-O" => Some("opt-level=3"),
            _ => arg.strip_prefix("-C").or(arg.strip_prefix("--codegen=")),
        };
        let target = if arg == "--target" { args.next() } else { arg.strip_prefix("--target=") };
        // A target may also be named by its file.
        if let Some(target) = target.filter(|target| !target.ends_with(".json")) {
            flags.extend(setting("--", &format!("target={target}")));
        }
        let Some(codegen) = codegen else { continue };
        let name = name_of(codegen);
        let (name, value) = (name.replace('_', "-"), &codegen[name.len()..]);
        if name == "llvm-args" {
            let options = value.trim_start_matches('=').split_whitespace();
            flags.extend(options.filter_map(|option| of_llvm("-C llvm-args=", option)));
        } else if is_among(RUSTC_SETTINGS, &name) {
            flags.extend(setting("-C ", &format!("{name}{value}")));
        }
    }
    in_effect(flags)
}

fn of_c_compiler(arg: &str) -> Option<Flag> {
    let body = arg.strip_prefix('-')?;
    if let Some(level) = body.strip_prefix('O') {
        let is_level = is_number(level) || ["", "s", "z", "g", "fast"].contains(&level);
        return is_level.then(|| Flag { key: "O".to_owned(), text: arg.to_owned() });
    }
    if body.starts_with(['D', 'U']) {
        return of_macro(&arg[..2], &arg[2..]);
    }
    if let Some(parameter) = arg.strip_prefix("--param=") {
        return setting("--param=", parameter);
    }
    if let Some(option) = arg.strip_prefix("-mllvm=") {
        return of_llvm("-mllvm ", option);
    }
    if let Some(jobs) = arg.strip_prefix("-flto=")
        && (is_number(jobs) || jobs == "auto" || jobs == "jobserver")
    {
        // The number of jobs depends on the machine, and the code does not.
        return setting("-", "flto");
    }
    if let Some(feature) = body.strip_prefix('f') {
        let feature = feature.strip_prefix("no-").unwrap_or(feature);
        let is_idle = WITHOUT_EFFECT.split_whitespace().any(|start| feature.starts_with(start));
        return setting("-", body).filter(|_| !is_idle);
    }
    match name_of(arg) {
        "--target" | "--offload-arch" => setting("--", &arg[2..]),
        "-std" | "-stdlib" | "-pg" => setting("-", body),
        "--coverage" => setting("--", "coverage"),
        _ => setting("-", body).filter(|_| body.starts_with('m')),
    }
}

fn of_macro(action: &str, definition: &str) -> Option<Flag> {
    let name = name_of(definition);
    is_among(MACROS, name).then(|| Flag { key: name.to_owned(), text: format!("{action}{name}") })
}

/// A value that follows its option as an argument of its own has no dash, and is dropped.
fn of_llvm(prefix: &str, option: &str) -> Option<Flag> {
    let option = option.strip_prefix('-')?.trim_start_matches('-');
    setting(&format!("{prefix}-"), option).filter(|_| !option.starts_with("pass-remarks"))
}

/// `body` is `NAME` or `NAME=VALUE`.
fn setting(prefix: &str, body: &str) -> Option<Flag> {
    let (name, value) = body.split_once('=').unwrap_or((body, ""));
    if !is_word(name) {
        return None;
    }
    let is_public = is_number(value)
        || SWITCH_VALUES.contains(&value)
        || is_among(TAKES_A_WORD, name) && is_word(value);
    let text = format!("{prefix}{}", if is_public { body } else { name });
    let key = match CUMULATIVE.contains(&name) {
        true => text.clone(),
        false => format!("{prefix}{}", without_negation(name)),
    };
    Some(Flag { key, text })
}

/// Turns `fno-inline` into `finline`.
fn without_negation(name: &str) -> String {
    match name.split_once("no-") {
        Some((kind @ ("f" | "m"), feature)) => format!("{kind}{feature}"),
        _ => name.to_owned(),
    }
}

fn in_effect(flags: Vec<Flag>) -> Vec<Ustr> {
    let last = flags.iter().rev().unique_by(|flag| &flag.key);
    let mut list = last.map(|flag| Ustr::from(&flag.text)).collect_vec();
    list.reverse();
    list
}

fn name_of(setting: &str) -> &str {
    setting.split_once('=').map_or(setting, |(name, _)| name)
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn is_number(text: &str) -> bool {
    (1..=10).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_word(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-+_.,:".contains(&byte);
    (1..=200).contains(&text.len()) && text.bytes().all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(pick: fn(Vec<&'static str>) -> Vec<Ustr>, command: &'static str) -> String {
        pick(command.split_whitespace().collect()).iter().join(" ")
    }

    #[test]
    fn only_flags_that_change_the_code_are_kept() {
        let command = "-xc a.c -o -fa.o -O2 -g -Wall -Iinc -D NDEBUG -march=armv8.2-a+sve -std=c11 \
            -mllvm -inline-threshold=5 --param max-unroll-times=4 -Xlinker -O1 -flto=16 -c \
            -fsave-optimization-record -fdebug-default-version=4 -fno-color-diagnostics";
        assert_eq!(
            kept(of_clang, command),
            "-O2 -DNDEBUG -march=armv8.2-a+sve -std=c11 -mllvm -inline-threshold=5 \
            --param=max-unroll-times=4 -flto"
        );
        assert_eq!(kept(of_gcc, "-O3 -mtune=generic -march=x86-64"), "-O3");
    }

    #[test]
    fn the_last_of_two_opposed_flags_is_in_effect() {
        let command =
            "-O3 -fno-inline -DNDEBUG -fsanitize=address -O1 -finline -UNDEBUG -fsanitize=null";
        assert_eq!(
            kept(of_clang, command),
            "-fsanitize=address -O1 -finline -UNDEBUG -fsanitize=null"
        );
    }

    #[test]
    fn no_path_and_no_value_of_a_macro_is_kept() {
        let command = "-DKEY=secret -DSECRET -D_FORTIFY_SOURCE=secret -fprofile-use=secret.profdata \
            -ffile-prefix-map=/secret=. -frandom-seed=secret -fplugin=/secret.so -march=/secret \
            -mllvm -filter-print-funcs=secret -mllvm secret -f/secret -Osecret";
        assert_eq!(
            kept(of_clang, command),
            "-D_FORTIFY_SOURCE -fprofile-use -fplugin -march -mllvm -filter-print-funcs"
        );
    }

    #[test]
    fn rustcs_settings_have_one_spelling() {
        let command = "--crate-name app -C opt-level=3 -Ccodegen_units=1 -C lto -C metadata=3f2a \
            -C incremental=/secret -C debuginfo=2 -Cllvm-args=--unroll-count=2 --target secret.json \
            --codegen target-feature=+avx2,+fma -C overflow-checks=on -C opt-level=s";
        assert_eq!(
            kept(of_rustc, command),
            "-C codegen-units=1 -C lto -C incremental -C llvm-args=-unroll-count=2 \
            -C target-feature=+avx2,+fma -C overflow-checks=on -C opt-level=s"
        );
    }
}
