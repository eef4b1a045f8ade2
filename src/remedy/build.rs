//! What the remedies of the whole build need to know of it.

use std::path::PathBuf;

use itertools::Itertools;
use ustr::Ustr;

use crate::model::{CargoUse, Compile, CompilerKind, ExtraFlags};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BuildSystem {
    Cargo,
    CMake,
    Make,
    /// Such as a script, or a compiler's own command line.
    Other,
}

/// The optimized compiles of a build, by the one compiler that gets the remedies.
pub struct Build {
    pub compiler: CompilerKind,
    pub program: PathBuf,
    pub system: BuildSystem,
    pub has_fortran: bool,
    pub cargo: CargoUse,
    compiles: Vec<Vec<Ustr>>,
}

impl BuildSystem {
    /// The files in which a user would take a recipe.
    pub fn files(self) -> &'static [&'static str] {
        match self {
            BuildSystem::Cargo => &["Cargo.toml", ".cargo/config.toml"],
            BuildSystem::CMake => &["CMakeLists.txt"],
            BuildSystem::Make => &["Makefile", "makefile", "GNUmakefile"],
            BuildSystem::Other => &["meson.build", "Makefile"],
        }
    }
}

impl Build {
    /// `None` if no compile was optimized. rustc leads wherever it is used, since a crate's C is linked
    /// by it. Otherwise the compiler with the most files does.
    pub fn of(compiles: &[Compile], system: BuildSystem) -> Option<Self> {
        let optimized = compiles.iter().filter(|compile| compile.is_optimized()).collect_vec();
        let count = |kind: CompilerKind| optimized.iter().filter(|it| it.kind == kind).count();
        let leader = optimized.iter().map(|compile| compile.kind).unique();
        let compiler = leader.max_by_key(|kind| (*kind == CompilerKind::Rustc, count(*kind)))?;
        let own = optimized.iter().filter(|compile| compile.kind == compiler).collect_vec();
        Some(Build {
            compiler,
            program: own[0].program.clone(),
            system: if compiler == CompilerKind::Rustc { BuildSystem::Cargo } else { system },
            has_fortran: own.iter().any(|compile| compile.is_fortran),
            // The program is compiled last, after any tools that the build makes first.
            cargo: own[own.len() - 1].cargo,
            compiles: own.iter().map(|compile| compile.flags.clone()).collect(),
        })
    }

    /// Whether any compile has a flag for which `fits` holds.
    pub fn any(&self, fits: impl Fn(&str) -> bool) -> bool {
        self.compiles.iter().flatten().any(|flag| fits(flag))
    }

    pub fn distinct_flags(&self) -> Vec<Ustr> {
        self.compiles.iter().flatten().copied().unique().collect()
    }

    pub fn all_have(&self, wanted: &str) -> bool {
        self.compiles.iter().all(|flags| flags.iter().any(|flag| flag == wanted))
    }

    /// Spaces part several flags.
    pub fn flags(&self, flags: &str) -> ExtraFlags {
        ExtraFlags::for_compiler(self.compiler, flags)
    }
}
