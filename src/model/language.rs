//! What a piece of code is written in and compiled by, which decides how advice is spelt.

use ustr::Ustr;

use super::{Compiler, CompilerKind, Family, Place, Routine, flags, symbols};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cpp,
    Rust,
    Julia,
    Fortran,
    /// Those that perfsite has no advice of their own for.
    Other,
}

/// The extensions of the files that a compiler is given, and of those that they include.
const EXTENSIONS: [(Language, &str, &str); 6] = [
    (Language::C, "c m cl", "h inc"),
    (Language::Cpp, "cc cpp cxx c++ mm cu hip metal", "hh hpp hxx h++ cuh inl ipp tcc"),
    (Language::Rust, "rs", ""),
    (Language::Julia, "", "jl"),
    (Language::Fortran, "f for ftn f77 f90 f95 f03 f08", ""),
    (Language::Other, "swift zig d", ""),
];

fn has_extension(path: &str, list: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    list.split_whitespace().any(|known| known.eq_ignore_ascii_case(extension))
}

impl Language {
    /// By the file's extension. A `.h` counts as C, although C++ uses it too.
    pub fn of_file(path: &str) -> Option<Self> {
        if path.ends_with(".C") {
            return Some(Language::Cpp);
        }
        for (language, compiled, included) in EXTENSIONS {
            if has_extension(path, compiled) || has_extension(path, included) {
                return Some(language);
            }
        }
        None
    }

    /// False for a header, and for a grammar that `#line` points to.
    pub fn is_compiled_file(path: &str) -> bool {
        EXTENSIONS.iter().any(|(_, compiled, _)| has_extension(path, compiled))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Toolchain {
    pub language: Language,
    pub is_gcc: bool,
}

impl Toolchain {
    /// Of the code at `place` in a routine.
    pub fn of(routine: &Routine, place: Option<Place>) -> Self {
        let file = place.or(routine.place).map_or("", |place| place.file.as_str());
        let symbol = routine.identity.symbol;
        let is_mangled =
            || symbol.starts_with(['_', '?']) && symbols::qualified(&symbol) != *symbol;
        let language = match Language::of_file(file) {
            Some(Language::C) | None if is_mangled() => Language::Cpp,
            Some(language) => language,
            None => Language::C,
        };
        Toolchain { language, is_gcc: matches!(routine.family, Family::Cpu(Compiler::Gcc)) }
    }

    pub fn is_c_or_cpp(self) -> bool {
        matches!(self.language, Language::C | Language::Cpp)
    }
}

/// Flags to add to a build. They come after its own, and so win. None may hold a space.
#[derive(Clone, Default, PartialEq)]
pub struct ExtraFlags {
    pub clang: Vec<String>,
    pub gcc: Vec<String>,
    pub rustc: Vec<String>,
    /// Settings of Cargo's optimized profiles, such as `("LTO", "fat")`.
    pub cargo: Vec<(&'static str, &'static str)>,
    /// A profile that gets them besides `release` and `bench`.
    pub cargo_profile: Option<Ustr>,
    /// A shared library that the workload loads before all others.
    pub preload: Option<&'static str>,
    /// The build's own stripping is left out.
    pub keeps_symbols: bool,
}

impl ExtraFlags {
    /// Spaces part several flags.
    pub fn for_compiler(compiler: CompilerKind, flags: &str) -> Self {
        let mut extra = ExtraFlags::default();
        let list = match compiler {
            CompilerKind::Clang => &mut extra.clang,
            CompilerKind::Gcc => &mut extra.gcc,
            CompilerKind::Rustc => &mut extra.rustc,
        };
        list.extend(flags.split(' ').map(str::to_owned));
        extra
    }

    pub fn extend(&mut self, more: &ExtraFlags) {
        self.clang.extend_from_slice(&more.clang);
        self.gcc.extend_from_slice(&more.gcc);
        self.rustc.extend_from_slice(&more.rustc);
        self.cargo.extend_from_slice(&more.cargo);
        self.cargo_profile = self.cargo_profile.or(more.cargo_profile);
        self.preload = self.preload.or(more.preload);
        self.keeps_symbols |= more.keeps_symbols;
    }

    /// The flags for the compilers, as a [`super::Compilation`] would list them, but without the
    /// value of any that takes a path.
    pub fn as_recorded(&self) -> Vec<Ustr> {
        let of_cargo = self.cargo.iter().map(|(setting, value)| match *setting {
            // Cargo may pass this one on without its value.
            "LTO" => "-Clto".to_owned(),
            _ => format!("-C{}={value}", setting.to_lowercase()),
        });
        let for_rustc: Vec<String> = self.rustc.iter().cloned().chain(of_cargo).collect();
        let for_c = self.clang.iter().chain(&self.gcc).map(String::as_str);
        [flags::of_clang(for_c), flags::of_rustc(for_rustc.iter().map(String::as_str))].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::Language::{self, *};

    #[test]
    fn a_file_has_the_language_of_its_extension() {
        let paths = ["a.c", "a.C", "x.y/a.hpp", "a.f95", "a.F90", "a.rs", "vector"];
        let expected =
            [Some(C), Some(Cpp), Some(Cpp), Some(Fortran), Some(Fortran), Some(Rust), None];
        assert_eq!(paths.map(Language::of_file), expected);
        assert_eq!(
            paths.map(Language::is_compiled_file),
            [true, true, false, true, true, true, false]
        );
    }
}
