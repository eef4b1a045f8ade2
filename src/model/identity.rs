//! How one routine names another, without knowing whether that one was read.

use ustr::Ustr;

/// Names a routine whatever its target or copy. Routines of one identity share a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub symbol: Ustr,
    /// `None` means whichever routine has this symbol.
    pub home: Option<Home>,
}

/// What tells routines of one symbol apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Home {
    /// The source file, or the record file where no record names a source. A Julia method whose
    /// signature is unknown has what is known of its place.
    File(Ustr),
    /// A wasm module's label, with a number for the second function of one name.
    Module(Ustr),
    /// The argument types of a Julia method.
    Signature(Ustr),
}

impl Home {
    pub fn text(self) -> Ustr {
        let (Home::File(text) | Home::Module(text) | Home::Signature(text)) = self;
        text
    }
}

impl Identity {
    pub fn homeless(symbol: Ustr) -> Self {
        Identity { symbol, home: None }
    }

    pub fn in_file(symbol: Ustr, file: Option<Ustr>) -> Self {
        Identity { symbol, home: file.map(Home::File) }
    }

    pub fn signature(self) -> Option<Ustr> {
        match self.home {
            Some(Home::Signature(types)) => Some(types),
            _ => None,
        }
    }

    /// The identity before ThinLTO appended `.llvm.N` or GCC `.lto_priv.N`, if one did.
    pub fn before_renaming(self) -> Option<Identity> {
        memchr::memchr(b'.', self.symbol.as_bytes())?;
        let (symbol, _) =
            self.symbol.split_once(".llvm.").or(self.symbol.split_once(".lto_priv."))?;
        Some(Identity { symbol: symbol.into(), ..self })
    }
}

/// By text, which makes ties break the same way in every run.
impl Ord for Identity {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        let texts = |identity: &Identity| (identity.symbol, identity.home.map(Home::text));
        texts(self).cmp(&texts(other))
    }
}

impl PartialOrd for Identity {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

/// With `-fgpu-rdc`, clang ends a static kernel's symbol with a hash of the command line. Its file
/// tells it from its namesakes just as well, and is the same in every build.
pub fn without_unit_hash(symbol: Ustr) -> Ustr {
    let name = symbol.trim_end_matches(|digit: char| digit.is_ascii_hexdigit());
    let name = name.strip_suffix(".intern.").or_else(|| name.strip_suffix("__intern__"));
    name.map_or(symbol, Ustr::from)
}
