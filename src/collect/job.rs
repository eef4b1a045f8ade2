//! One run of a compiler, as far as its records go.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use ustr::Ustr;

use crate::support::paths;

/// What a compiler links without `-o`.
pub const DEFAULT_PROGRAM: &str = "a.out";

/// All its paths are absolute.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    /// The compiler's working directory.
    pub directory: PathBuf,
    pub source: PathBuf,
    /// Files that it read and that the source does not include by name.
    pub also_read: Vec<PathBuf>,
    /// Where it looks for headers, in order. The compiler's own folders are not among them.
    pub search_path: Vec<PathBuf>,
    pub object: Option<PathBuf>,
    /// What it linked, if it kept no object.
    pub program: Option<PathBuf>,
    pub records: PathBuf,
    /// The GPU that it compiled for, if the compile for the host or another GPU wrote the same records.
    pub gpu: Option<String>,
    /// `None` if it cannot be run again.
    pub command: Option<Compiler>,
    /// The clang that ran, which is asked for its version after the build.
    pub driver: Option<PathBuf>,
    /// Such as `clang 22.1.0`.
    pub compiler: Option<Ustr>,
    /// The build's own flags that can change the code.
    pub flags: Option<Vec<Ustr>>,
}

/// A program and its arguments, without those that name an output.
#[derive(Clone, Serialize, Deserialize)]
pub enum Compiler {
    ClangDriver(Vec<String>),
    /// Such as `cc1`.
    GccProper(Vec<String>),
}

impl Job {
    /// For clang and GCC, which name their headers' folders alike.
    pub fn of_c_compiler(directory: &Path, source: &str, args: &[String]) -> Self {
        let files = |flags: &[&str]| -> Vec<PathBuf> {
            let named = flags.iter().flat_map(|flag| values(args, flag));
            named.map(|path| paths::real(&directory.join(path))).collect()
        };
        Job {
            directory: directory.to_owned(),
            source: absolute(directory, source),
            also_read: files(&["-include", "-imacros"]),
            search_path: files(&["-iquote", "-I", "-isystem", "-idirafter"]),
            ..Job::default()
        }
    }
}

pub fn absolute(directory: &Path, path: impl AsRef<Path>) -> PathBuf {
    paths::normalize(&directory.join(path))
}

/// The value of each `FLAG VALUE` and `FLAGVALUE`.
pub fn values<'a>(args: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    args.iter().enumerate().filter_map(move |(index, arg)| match arg.strip_prefix(flag)? {
        "" => args.get(index + 1).map(String::as_str),
        joined => Some(joined),
    })
}

/// The arguments without these flags, and without the value that follows each.
pub fn without(args: &[String], flags: &[&str]) -> Vec<String> {
    let (mut kept, mut rest) = (Vec::new(), args.iter());
    while let Some(arg) = rest.next() {
        if flags.contains(&arg.as_str()) {
            rest.next();
        } else {
            kept.push(arg.clone());
        }
    }
    kept
}
