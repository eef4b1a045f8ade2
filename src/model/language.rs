//! What a piece of code is written in and compiled by, which decides how advice is spelt.

use super::{Compiler, Family, Place, Routine};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    C,
    Cpp,
    Rust,
    Other,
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
        let ending = file.rsplit_once('.').map_or("", |(_, ending)| ending);
        let is_mangled = routine.identity.symbol.starts_with(['_', '?'])
            && super::symbols::qualified(&routine.identity.symbol) != *routine.identity.symbol;
        let language = match ending {
            "rs" => Language::Rust,
            "cc" | "cpp" | "cxx" | "c++" | "C" | "hh" | "hpp" | "hxx" | "mm" | "cu" | "cuh"
            | "hip" => Language::Cpp,
            "f" | "f90" | "F" | "F90" | "swift" | "zig" | "d" => Language::Other,
            _ if is_mangled => Language::Cpp,
            _ => Language::C,
        };
        Toolchain { language, is_gcc: matches!(routine.family, Family::Cpu(Compiler::Gcc)) }
    }

    pub fn is_c_or_cpp(self) -> bool {
        matches!(self.language, Language::C | Language::Cpp)
    }
}
