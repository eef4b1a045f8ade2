//! The files that Triton keeps beside a kernel's binary: `NAME.json` has its options and its shared
//! memory, and `NAME.ttir` shows its tile. torch.compile's cache has the same layout.

mod ir;

use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use ustr::Ustr;

use super::code::RecordedLine;
use crate::model::{Configuration, Metric, Position, Problem, ProblemKind, Routine, Unit, Vendor};
use crate::support::text;

const WAY_OUT: &str = "so its kernel's shared memory and occupancy are not known; delete its folder, and Triton compiles it again";

#[derive(Deserialize)]
struct Metadata {
    num_warps: u32,
    shared: u32,
    num_stages: Option<u32>,
    num_ctas: Option<u32>,
    maxnreg: Option<u32>,
    waves_per_eu: Option<u32>,
    matrix_instr_nonkdim: Option<u32>,
    kpack: Option<u32>,
    tmem_size: Option<u32>,
    triton_version: Option<Ustr>,
}

pub struct Compiled {
    /// `None` if it is damaged or gone.
    metadata: Option<Metadata>,
    version: Option<Ustr>,
    ir: String,
}

impl Compiled {
    /// `None` if the binary is not Triton's.
    pub fn beside(binary: &Path, unit: &mut Unit) -> Option<Self> {
        binary.extension().filter(|ending| *ending == "cubin" || *ending == "hsaco")?;
        let read = |ending| {
            let file = Some(binary.with_extension(ending)).filter(|file| file.is_file())?;
            text::read_to_string(&file).ok()
        };
        // Gluon's kernels start at the second of these.
        let (json, ir) = (read("json"), read("ttir").or_else(|| read("ttgir")));
        if ir.is_none() && !json.as_ref().is_some_and(|json| json.contains("\"num_warps\"")) {
            return None;
        }
        let path =
            Path::new(&*unit.input.path).with_extension("json").to_string_lossy().as_ref().into();
        let metadata = match json.map(|json| serde_json::from_str::<Metadata>(&json)) {
            Some(Ok(metadata)) => Some(metadata),
            Some(Err(error)) => {
                let problem = Problem::new(
                    path,
                    ProblemKind::Damaged,
                    format!("is cut short or is not Triton's metadata, {WAY_OUT}"),
                );
                unit.problems
                    .push(Problem { at: Some(Position::Line(error.line() as u64)), ..problem });
                None
            }
            None => {
                unit.problems.push(Problem::new(
                    path,
                    ProblemKind::Damaged,
                    format!("is gone or cannot be read, {WAY_OUT}"),
                ));
                None
            }
        };
        let version = metadata.as_ref().and_then(|it| it.triton_version).filter(is_a_version);
        unit.input.compilation.compiler = version.map(|it| format!("Triton {it}").into());
        Some(Compiled { metadata, version, ir: ir.unwrap_or_default() })
    }

    pub fn chains(&self) -> Vec<Vec<RecordedLine>> {
        ir::chains(&self.ir)
    }

    pub fn describe(&self, kernel: &mut Routine) {
        let is_amd = kernel.vendor() == Some(Vendor::Amd);
        let shared = if is_amd { Metric::LdsBytes } else { Metric::SharedBytes };
        let metrics = &mut kernel.metrics;
        let options = match &self.metadata {
            Some(metadata) => {
                // Triton asks for all its shared memory at the launch.
                metrics.set_exact(shared, metadata.shared.into());
                let stated = [
                    (Metric::TensorMemoryColumns, metadata.tmem_size.filter(|it| *it > 0)),
                    (Metric::LeastWaves, metadata.waves_per_eu.filter(|it| *it > 1)),
                ];
                metrics.set_known(stated);
                metadata.options()
            }
            None => {
                metrics.remove(shared);
                format!("{}?", Configuration::FIRST_WORD)
            }
        };
        let words = [options].into_iter().chain(ir::tile(&self.ir)).join(", ").into();
        let configuration =
            Configuration { words, order: ir::order(&self.ir), version: self.version };
        kernel.gpu_mut().into_iter().for_each(|gpu| gpu.configuration = Some(configuration));
    }
}

fn is_a_version(text: &Ustr) -> bool {
    text.len() < 40
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".+-".contains(&byte))
}

impl Metadata {
    /// Each after the first two is left out at its default.
    fn options(&self) -> String {
        let above = |default, value: Option<u32>| value.filter(|value| *value > default);
        let others = [
            ("num_stages", self.num_stages),
            ("num_ctas", above(1, self.num_ctas)),
            ("maxnreg", self.maxnreg),
            // Its default went from 1 to 0.
            ("waves_per_eu", above(1, self.waves_per_eu)),
            ("matrix_instr_nonkdim", above(0, self.matrix_instr_nonkdim)),
            ("kpack", above(1, self.kpack)),
        ];
        let others =
            others.into_iter().filter_map(|(name, value)| Some(format!(", {name}={}", value?)));
        format!("{}{}{}", Configuration::FIRST_WORD, self.num_warps, others.format(""))
    }
}
