//! The remedies for the whole build, which need no finding.

use super::build::Build;
use super::pgo::{self, Shell};
use super::plan::Plan;
use crate::model::{CompilerKind, ExtraFlags};

/// Each allocator's name, and its library as Debian's package has it.
const ALLOCATORS: [(&str, &str); 2] =
    [("mimalloc", "libmimalloc.so.2"), ("jemalloc", "libjemalloc.so.2")];
const V3: &str = "x86-64-v3";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setting {
    Pgo,
    Lto,
    Allocator,
    O3,
    CodegenUnits,
    Interposition,
    Cpu,
}

/// The plans, or a sentence on why a setting that would apply is not tried.
type Plans = Result<Vec<Plan>, String>;

impl Setting {
    pub fn plans(self, build: &Build, shell: Shell) -> Plans {
        match self {
            Setting::Pgo if build.any(|flag| flag.contains("profile") && flag.contains("-use")) => {
                has_already("profile-guided optimization")
            }
            Setting::Pgo => pgo::plan(build, shell).map(|plan| vec![plan]),
            Setting::Lto => lto(build),
            Setting::Allocator => allocators(shell),
            Setting::O3 => o3(build),
            Setting::CodegenUnits => codegen_units(build),
            Setting::Interposition => interposition(build),
            Setting::Cpu => cpu(build),
        }
    }
}

fn has_already(what: &str) -> Plans {
    Err(format!("Not tried, since the build has it already: {what}."))
}

fn of_cargo(
    build: &Build,
    shown: &str,
    setting: (&'static str, &'static str),
    condition: &'static str,
) -> Plans {
    let flags = ExtraFlags {
        cargo: vec![setting],
        cargo_profile: build.cargo.profile,
        ..ExtraFlags::default()
    };
    Ok(vec![Plan::with_flags(shown, flags, condition)])
}

fn lto(build: &Build) -> Plans {
    const CONDITION: &str = "With LTO, static libraries need the same compiler to link. Code that relies on a call to another file staying a call, as a benchmark or the wiping of a secret may, can act differently. So can code with undefined behaviour.";
    if build.any(|flag| flag.starts_with("-flto") || flag == "-C lto" || flag == "-C lto=fat") {
        return has_already("link-time optimization");
    }
    match build.compiler {
        CompilerKind::Rustc => of_cargo(build, "lto = \"fat\"", ("LTO", "fat"), CONDITION),
        _ => Ok(vec![Plan::with_flags("-flto", build.flags("-flto"), CONDITION)]),
    }
}

fn o3(build: &Build) -> Plans {
    const FOR_RUST: &str = "Unsafe code with undefined behaviour may act differently.";
    const FOR_C: &str = "-O3 replaces the level of every file, also of one that is built with -O0 or -Os on purpose. Code with undefined behaviour may act differently. Where the compiler fuses multiplications and additions, results may round differently.";
    match build.compiler {
        CompilerKind::Rustc if build.all_have("-C opt-level=3") => has_already("opt-level = 3"),
        CompilerKind::Rustc => of_cargo(build, "opt-level = 3", ("OPT_LEVEL", "3"), FOR_RUST),
        // A later -O3 would switch it off.
        _ if build.any(|flag| flag == "-Ofast") => has_already("-Ofast"),
        _ if build.all_have("-O3") => has_already("-O3"),
        _ => Ok(vec![Plan::with_flags("-O3", build.flags("-O3"), FOR_C)]),
    }
}

fn codegen_units(build: &Build) -> Plans {
    const CONDITION: &str = "With one codegen unit, each crate is compiled on one core.";
    match build.compiler {
        CompilerKind::Rustc if build.all_have("-C codegen-units=1") => {
            has_already("one codegen unit")
        }
        CompilerKind::Rustc => {
            of_cargo(build, "codegen-units = 1", ("CODEGEN_UNITS", "1"), CONDITION)
        }
        _ => Ok(Vec::new()),
    }
}

/// In a shared library, GCC inlines no exported function, and calls each through a table. clang inlines
/// them, and calls the rest through that table too.
fn interposition(build: &Build) -> Plans {
    const FLAG: &str = "-fno-semantic-interposition";
    const CONDITION: &str = "With -fno-semantic-interposition, a shared library may call its own functions directly. Nothing may rely on replacing one of them, as LD_PRELOAD or a test's mock does.";
    if !build.any(|flag| flag.eq_ignore_ascii_case("-fPIC")) {
        Ok(Vec::new())
    } else if build.any(|flag| flag == FLAG) {
        has_already(FLAG)
    } else {
        Ok(vec![Plan::with_flags(FLAG, build.flags(FLAG), CONDITION)])
    }
}

/// It is never `native`, which valgrind may be unable to run.
fn cpu(build: &Build) -> Plans {
    const CONDITION: &str = "With x86-64-v3, the program stops on an older processor, even if it chooses its code by the processor. Sums that may be reordered round differently.";
    const PROCESSORS: &str = "an x86-64 processor with AVX2, BMI2 and FMA, as most are since 2015";
    if !has_v3() {
        return Ok(Vec::new());
    }
    let is_chosen = |flag: &str| {
        let name = flag.strip_prefix("-march=").or(flag.strip_prefix("-C target-cpu="));
        name.is_some_and(|name| name != "x86-64" && name != "x86-64-v2")
    };
    if build.any(is_chosen) {
        return has_already("a choice of processor");
    }
    let flags = match build.compiler {
        CompilerKind::Rustc => format!("-Ctarget-cpu={V3}"),
        // Without the second, the new fused multiply-add would change how results round.
        _ => format!("-march={V3} -ffp-contract=off"),
    };
    let plan = Plan::with_flags(&flags, build.flags(&flags), CONDITION);
    Ok(vec![Plan { processors: Some(PROCESSORS), ..plan }])
}

#[cfg(target_arch = "x86_64")]
fn has_v3() -> bool {
    use std::arch::is_x86_feature_detected as has;
    has!("avx2")
        && has!("bmi1")
        && has!("bmi2")
        && has!("fma")
        && has!("f16c")
        && has!("lzcnt")
        && has!("movbe")
}

#[cfg(not(target_arch = "x86_64"))]
fn has_v3() -> bool {
    false
}

fn allocators(shell: Shell) -> Plans {
    const CONDITION: &str = "Another allocator must be installed wherever the program runs. It may keep more memory, and a program that misuses its memory may act differently.";
    // The loader only complains of a library that it cannot preload.
    let is_installed = |library: &str| {
        shell(&format!("LD_PRELOAD={library} env true")).is_some_and(|said| said.is_empty())
    };
    let installed = ALLOCATORS.into_iter().filter(|(_, library)| is_installed(library));
    let plans = installed.map(|(name, library)| Plan {
        flags: ExtraFlags { preload: Some(library), ..ExtraFlags::default() },
        ..Plan::new(format!("Run with the allocator `{name}`"), CONDITION)
    });
    let missing = "The allocator has a notable part of the run, and no other was found to try. Install Debian's libmimalloc2.0 or libjemalloc2.";
    Some(plans.collect::<Vec<_>>()).filter(|plans| !plans.is_empty()).ok_or(missing.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Compile;
    use crate::remedy::BuildSystem;

    /// The settings that are tried on a build whose compiles have these flags.
    fn tried(kind: CompilerKind, compiles: &[&str]) -> Vec<Setting> {
        let compile = |flags: &&str| Compile {
            kind,
            program: "cc".into(),
            is_fortran: false,
            cargo: Default::default(),
            flags: flags.split(',').map(Into::into).collect(),
        };
        let compiles: Vec<_> = compiles.iter().map(compile).collect();
        let build = Build::of(&compiles, BuildSystem::Make).unwrap();
        let all = [
            Setting::Pgo,
            Setting::Lto,
            Setting::O3,
            Setting::CodegenUnits,
            Setting::Interposition,
        ];
        let shell = |_: &str| Some("LLVM version: 22.1".to_owned());
        all.into_iter()
            .filter(|it| it.plans(&build, &shell).is_ok_and(|it| !it.is_empty()))
            .collect()
    }

    #[test]
    fn what_the_build_has_already_is_not_tried() {
        use CompilerKind::*;
        use Setting::*;
        assert_eq!(tried(Gcc, &["-O2", "-O3"]), [Pgo, Lto, O3]);
        assert_eq!(tried(Gcc, &["-O3,-flto", "-O0"]), [Pgo]);
        assert_eq!(tried(Gcc, &["-O2,-fprofile-use", "-Ofast"]), [Lto]);
        assert_eq!(tried(Gcc, &["-O3,-flto,-fpic", "-O3"]), [Pgo, Interposition]);
        assert_eq!(tried(Gcc, &["-O3,-flto,-fPIC,-fno-semantic-interposition"]), [Pgo]);
        assert_eq!(tried(Rustc, &["-C opt-level=3,-C lto=thin"]), [Pgo, Lto, CodegenUnits]);
        assert_eq!(tried(Rustc, &["-C opt-level=s,-C lto,-C codegen-units=1"]), [Pgo, O3]);
    }
}
