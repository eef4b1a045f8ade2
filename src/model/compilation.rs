//! The compiler and the flags that made an input.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use ustr::Ustr;

use crate::support::text::pattern;

/// Each part is `None` if it is not known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compilation {
    /// Such as `clang 22.1.0`.
    pub compiler: Option<Ustr>,
    pub flags: Option<Flags>,
}

/// The flags that can change the generated code. None holds a path or a macro's value.
#[derive(Clone, Debug, PartialEq)]
pub struct Flags {
    pub list: Vec<Ustr>,
    pub source: FlagSource,
}

/// The two sources list different flags for one compile, so they cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagSource {
    Command,
    /// GCC's has no macros, has the driver's defaults, and spells out `-march=native`.
    DebugInfo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CompilerKind {
    Clang,
    Gcc,
    Rustc,
}

/// One run of a compiler in the build that `try` was given.
#[derive(Clone, Debug)]
pub struct Compile {
    pub kind: CompilerKind,
    pub program: PathBuf,
    pub is_fortran: bool,
    pub flags: Vec<Ustr>,
    pub cargo: CargoUse,
}

/// How Cargo was set up for a run of rustc.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct CargoUse {
    /// `None` for `release` and `bench`, and outside Cargo.
    pub profile: Option<Ustr>,
    /// A variable has flags for rustc, so Cargo ignores the flags in its config.
    pub sets_rustflags: bool,
}

impl Compile {
    pub fn is_optimized(&self) -> bool {
        let mut levels = self.flags.iter().filter_map(|flag| {
            flag.as_str().strip_prefix("-O").or(flag.as_str().strip_prefix("-C opt-level="))
        });
        levels.any(|level| level != "0")
    }
}

impl Compilation {
    /// Its flags and `other`'s. `None` unless both are known, and can be compared.
    pub fn comparable_flags<'c>(
        &'c self,
        other: &'c Compilation,
    ) -> Option<(&'c Flags, &'c Flags)> {
        let both = self.flags.as_ref().zip(other.flags.as_ref());
        both.filter(|(ours, theirs)| ours.source == theirs.source)
    }

    pub fn has_other_flags_than(&self, other: &Compilation) -> bool {
        self.comparable_flags(other).is_some_and(|(ours, theirs)| ours.list != theirs.list)
    }

    /// Takes each part that is not known from `other`.
    pub fn or(self, other: Compilation) -> Self {
        Compilation {
            compiler: self.compiler.or(other.compiler),
            flags: self.flags.or(other.flags),
        }
    }
}

/// How each compiler introduces itself, up to its version. A distribution's name says nothing of the
/// version, but Apple, AMD and Intel number their own releases.
const BANNERS: [(&str, &str); 6] = [
    ("Apple clang", r"^Apple clang version "),
    ("AMD clang", r"^AMD clang version "),
    ("icx", r"^Intel\(R\) oneAPI DPC\+\+/C\+\+ Compiler "),
    ("rustc", r"^rustc (?:version )?"),
    ("clang", r"\bclang version "),
    ("GCC", r"^GCC: (?:\(.*?\) )?"),
];

/// The name and version in a compiler's `--version`, or in an object's `.comment`.
pub fn compiler_in(banner: &str) -> Option<Ustr> {
    static PATTERNS: LazyLock<[(&str, Regex); 6]> = LazyLock::new(|| {
        let version = r"([0-9]+(?:\.[0-9]+){1,3}(?:-nightly|-beta)?)";
        BANNERS.map(|(name, start)| (name, pattern(&format!("{start}{version}"))))
    });
    PATTERNS.iter().find_map(|(name, pattern)| {
        let version = &pattern.captures(banner)?[1];
        Some(format!("{name} {version}").into())
    })
}

#[cfg(test)]
mod tests {
    use super::compiler_in;

    #[test]
    fn a_banner_gives_the_name_and_the_version_alone() {
        for (banner, expected) in [
            ("Debian clang version 22.1.8 (1~deb12u1)\nTarget: x86_64", Some("clang 22.1.8")),
            ("clang version 23.0.0git (/home/me/llvm 3f2a9c1)", Some("clang 23.0.0")),
            ("Apple clang version 17.0.0 (clang-1700.0.13.5)", Some("Apple clang 17.0.0")),
            ("Intel(R) oneAPI DPC++/C++ Compiler 2025.0.4 (2025.0.4.2)", Some("icx 2025.0.4")),
            ("GCC: (Debian 12.2.0-14+deb12u1) 12.2.0", Some("GCC 12.2.0")),
            ("GCC: (GNU) 14.2.1 20240912 (Red Hat 14.2.1-3)", Some("GCC 14.2.1")),
            ("rustc 1.95.0 (59807616e 2026-04-14)", Some("rustc 1.95.0")),
            ("rustc version 1.97.0-nightly (0a1b 2026-05-01)", Some("rustc 1.97.0-nightly")),
            ("Linker: LLD 22.1.8", None),
        ] {
            assert_eq!(compiler_in(banner).as_deref(), expected);
        }
    }
}
