//! The time that is in no function of the build.

use itertools::Itertools;
use ustr::Ustr;

use super::matching::Function;
use super::{Costs, hottest_first};
use crate::model::{Location, OrderedMap};

/// Parts of the names of allocators' functions and libraries.
const ALLOCATOR_WORDS: [&str; 14] = [
    "malloc",
    "calloc",
    "realloc",
    "memalign",
    "_int_free",
    "mi_free",
    "sdallocx",
    "tcache",
    "systrim",
    "unlink_chunk",
    "operatornew",
    "operatordelete",
    "__rust_alloc",
    "__rust_dealloc",
];
const ALLOCATOR_NAMES: [&str; 4] = ["free", "cfree", "__libc_free", "__GI___libc_free"];

pub struct Outside {
    /// "Kernel", "Allocator", or the name of a file.
    pub label: Ustr,
    pub share: f64,
    /// Its functions that have names, the hottest first.
    pub functions: Vec<(Ustr, f64)>,
}

const ALLOCATOR: &str = "Allocator";

impl Costs {
    pub fn allocators_share(&self) -> f64 {
        self.outside().iter().filter(|it| it.label == ALLOCATOR).map(|it| it.share).sum()
    }

    /// The hottest first.
    pub fn outside(&self) -> Vec<Outside> {
        let mut groups: OrderedMap<Ustr, Vec<(Option<Ustr>, f64)>> = OrderedMap::default();
        for (function, share) in self.functions.iter().zip(&self.own) {
            if function.routines.is_empty() && *share > 0.0 {
                groups.entry(label(function)).or_default().push((function.name, *share));
            }
        }
        let groups = groups.into_iter().map(|(label, functions)| Outside {
            label,
            share: functions.iter().map(|(_, share)| share).sum(),
            functions: hottest_first(
                functions.into_iter().filter_map(|(name, share)| Some((name?, share))),
            ),
        });
        groups.sorted_by(|a, b| b.share.total_cmp(&a.share)).collect()
    }
}

/// Whether a function of this name allocates or frees memory.
pub fn is_allocators(name: &str) -> bool {
    let name = name.split('@').next().unwrap_or_default();
    ALLOCATOR_WORDS.iter().any(|word| name.contains(word)) || ALLOCATOR_NAMES.contains(&name)
}

fn label(function: &Function) -> Ustr {
    match function.object {
        Some(object) if object == Location::KERNEL => "Kernel".into(),
        object
            if is_allocators(&function.bare_name) || is_allocators(&object.unwrap_or_default()) =>
        {
            ALLOCATOR.into()
        }
        Some(object) if function.name.is_none() && !function.is_foreign => {
            format!("Call stubs and unnamed code in {object}").into()
        }
        Some(object) => object,
        None => "Other code".into(),
    }
}
