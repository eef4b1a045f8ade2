//! The names that compilers give to OpenMP's regions.

/// What GCC and clang add to a function's name for the code of a parallel region or a task in it.
const OUTLINED: [&str; 2] = ["._omp_fn.", ".omp_outlined"];
/// How the names of the calls begin that hand such code to the runtime.
const STARTERS: [&str; 2] = ["GOMP_parallel", "__kmpc_fork_call"];

/// The name or symbol of the function whose source has the region. Any other name stays as it is.
pub fn without_region(name: &str) -> &str {
    OUTLINED.iter().find_map(|ending| name.split_once(ending)).map_or(name, |(host, _)| host)
}

pub fn is_region(symbol: &str) -> bool {
    without_region(symbol) != symbol
}

/// A function's regions are numbered in their order, so a new one renumbers those below it.
pub fn without_region_number(symbol: &str) -> &str {
    match is_region(symbol) {
        true => symbol.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'),
        false => symbol,
    }
}

pub fn starts_a_region(callee: &str) -> bool {
    STARTERS.iter().any(|start| callee.starts_with(start))
}

/// A target region, such as `__omp_offloading_fe00_9e6658_step_l9_omp_outlined`. The two numbers
/// are the source file's device and inode, and change with every checkout.
#[derive(Debug, PartialEq)]
pub struct OpenMpSymbol<'s> {
    /// The symbol of the function that holds the pragma.
    pub host: &'s str,
    pub line: u32,
    /// Empty for the kernel; otherwise the ending of one of its outlined parts.
    pub part: &'s str,
}

impl<'s> OpenMpSymbol<'s> {
    pub fn parse(symbol: &'s str) -> Option<Self> {
        let rest = symbol.strip_prefix("__omp_offloading_")?.splitn(3, '_').nth(2)?;
        rest.rmatch_indices("_l").find_map(|(at, _)| {
            let after = &rest[at + 2..];
            let (line, part) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
            Some(OpenMpSymbol { host: &rest[..at], line: line.parse().ok()?, part })
        })
    }
}
