//! The parts of the Firefox Profiler's processed format that are read. A table is a set of columns.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Document {
    pub meta: Meta,
    pub libs: Vec<Library>,
    /// Tables have moved here from the threads over the versions, the strings first.
    #[serde(default)]
    pub shared: Tables,
    pub threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meta {
    /// Milliseconds between samples.
    pub interval: f64,
    #[serde(default)]
    pub categories: Vec<Category>,
    pub sample_units: Option<Units>,
}

#[derive(Deserialize)]
pub struct Category {
    pub name: String,
}

#[derive(Deserialize)]
pub struct Units {
    #[serde(rename = "threadCPUDelta")]
    pub cpu_delta: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Library {
    pub path: String,
    pub debug_name: String,
    pub breakpad_id: String,
    pub code_id: Option<String>,
    pub arch: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tables {
    pub string_array: Vec<String>,
    pub stack_table: Stacks,
    pub frame_table: Frames,
    pub func_table: Functions,
    pub resource_table: Resources,
    pub sources: Sources,
}

/// The tables are not a flattened [`Tables`], for which serde would hold all markers in memory.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Thread {
    pub process_name: Option<String>,
    pub samples: Samples,
    pub string_array: Option<Vec<String>>,
    pub stack_table: Option<Stacks>,
    pub frame_table: Option<Frames>,
    pub func_table: Option<Functions>,
    pub resource_table: Option<Resources>,
}

/// Whole numbers, where both null and -1 stand for none.
#[derive(Default, Deserialize)]
pub struct Column(Vec<Option<i64>>);

impl Column {
    pub fn get(&self, row: usize) -> Option<usize> {
        usize::try_from((*self.0.get(row)?)?).ok()
    }

    pub fn rows(&self) -> usize {
        self.0.len()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Samples {
    pub stack: Column,
    pub weight: Option<Vec<f64>>,
    pub weight_type: Option<String>,
    /// The thread's CPU time since its last sample.
    #[serde(rename = "threadCPUDelta")]
    pub cpu_delta: Option<Vec<Option<f64>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stacks {
    pub frame: Column,
    /// The row of the caller's stack. Later versions say how many rows back it is, or 0 for none.
    prefix: Column,
    prefix_offset: Column,
}

impl Stacks {
    /// A caller comes before its callees, so damage cannot make a circle.
    pub fn caller(&self, row: usize) -> Option<usize> {
        let caller = self.prefix.get(row).or_else(|| row.checked_sub(self.prefix_offset.get(row)?));
        caller.filter(|caller| *caller < row)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Frames {
    /// From the start of the library. samply has already taken one off a return address.
    pub address: Column,
    pub inline_depth: Column,
    pub category: Column,
    pub func: Column,
    pub line: Column,
    /// Before version 70, [`Resources`] has this column instead.
    pub lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Functions {
    pub name: Column,
    pub resource: Column,
    /// A string. Later versions have a row of [`Sources`] instead.
    pub file_name: Column,
    pub source: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub lib: Column,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Sources {
    pub filename: Column,
}
