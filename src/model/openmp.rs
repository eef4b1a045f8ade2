//! The names that clang gives to OpenMP target regions.

/// `__omp_offloading_fe00_9e6658_step_l9_omp_outlined`. The two numbers are the source file's
/// device and inode, and change with every checkout.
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
