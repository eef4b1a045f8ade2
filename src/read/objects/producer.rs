//! The compiler and the flags that an ELF object names.

use std::sync::LazyLock;

use itertools::Itertools;
use object::{Object, ObjectSection};
use regex::bytes::Regex;

use crate::model::{Compilation, FlagSource, Flags, compiler_in, flags};

pub fn read<'b>(file: &impl Object<'b>) -> Compilation {
    let section = |name: &str| file.section_by_name(name)?.data().ok();
    let comments = String::from_utf8_lossy(section(".comment").unwrap_or_default());
    // An object that was linked from several may name several compilers.
    let compiler = comments.split('\0').filter_map(compiler_in).all_equal_value().ok();
    let is_gccs = compiler.is_some_and(|name| name.starts_with("GCC "));
    let strings = is_gccs.then(|| section(".debug_str")).flatten();
    Compilation { compiler, flags: strings.and_then(gccs_flags) }
}

/// `DW_AT_producer` is a string such as `GNU C17 12.2.0 -mtune=generic -g -O2`. It is searched for,
/// because the way to it through the debug information needs all of that section's relocations.
fn gccs_flags(strings: &[u8]) -> Option<Flags> {
    static PRODUCER: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)GNU [CF][\w+]* [0-9]+\.[^\x00]*? (-[^\x00]*)").ok());
    let found = PRODUCER.as_ref()?.captures_iter(strings).filter_map(|it| it.get(1));
    let switches = String::from_utf8_lossy(found.exactly_one().ok()?.as_bytes());
    let mut switches = switches.split(' ').collect_vec();
    // `-march=native` becomes the processor's name, each of its features, its caches and its tuning.
    let position = |start: &str| switches.iter().position(|switch| switch.starts_with(start));
    if let (Some(name), Some(last)) = (position("-march="), position("--param=l2-cache-size="))
        && name < last
        && switches[name + 1] == "-mmmx"
    {
        switches.drain(name + 1..=last);
    }
    Some(Flags { list: flags::of_gcc(switches), source: FlagSource::DebugInfo })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(strings: &str) -> Option<String> {
        Some(gccs_flags(strings.as_bytes())?.list.iter().join(" "))
    }

    #[test]
    fn gccs_producer_gives_its_flags() {
        let native = "f\0GNU C++17 12.2.0 -march=znver3 -mmmx -mno-xop --param=l1-cache-size=32 \
            --param=l2-cache-size=512 -mtune=znver3 -mno-fma -g -O2 -fsave-optimization-record\0-fx\0";
        assert_eq!(listed(native).unwrap(), "-march=znver3 -mtune=znver3 -mno-fma -O2");
        assert_eq!(listed("GNU C17 12.2.0\0x -O2\0"), None);
        assert_eq!(listed("GNU C17 12.2.0 -O2\0GNU C17 12.2.0 -O3\0"), None);
    }
}
