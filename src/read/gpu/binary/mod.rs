//! GPU code as it was built: cubins and AMD's code objects, alone or inside a host's file.
//!
//! These files also hold PTX and command lines. Only `collect` takes the PTX out, and nothing reads the command lines.

mod amd;
mod beside;
mod bundle;
mod code_map;
mod cubin;
mod cubin_info;
mod cubin_lines;
mod cupy;
mod fatbin;
mod host;
mod image;
mod listings;
mod offload;
mod unpack;
mod users_lines;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;

use rayon::prelude::*;
use ustr::Ustr;

use super::code::RecordedLine;
use super::triton;
use crate::discover::{Candidate, Origin};
use crate::model::{
    Content, Family, Finality, Format, Gpu, Identity, KernelEvidence, Position, ProblemKind,
    Routine, Unit, Vendor,
};
use crate::read::binary;
use crate::read::head::{Head, Recognition};
use beside::Texts;
pub use cubin::RESERVED_SHARED_BYTES;
use host::Host;
use image::Flaw;
pub use unpack::{Unpacked, unpack};

pub const CUDA: Format = Format { name: "cuda-binary", content: Content::Other };
pub const AMD: Format = Format { name: "amd-code-object", content: Content::Other };

const OF_GPU_CODE: [&str; 5] = ["cubin", "fatbin", "hsaco", "co", "hipfb"];
const OF_HOST_CODE: [&str; 6] = ["o", "obj", "a", "lib", "so", "dll"];

const UNKNOWN_LAYOUT: &str = "has GPU code in a layout that perfsite does not know, which was left out; upgrade perfsite, or save the compiler's log";
const NO_MACHINE_CODE: &str = "has PTX or IR and no GPU machine code, so it has no figures; compile for a real architecture, such as -arch=sm_80";

/// Whether a file of this name may hold GPU code. `libx.so.1` counts too.
pub fn has_name(name: &str) -> bool {
    let ending = name.rsplit_once('.').map_or("", |(_, ending)| ending);
    let is_versioned = ending.bytes().all(|byte| byte.is_ascii_digit()) && name.contains(".so.");
    is_versioned || OF_GPU_CODE.contains(&ending) || OF_HOST_CODE.contains(&ending)
}

pub fn is_in(file: &Path) -> bool {
    let Ok(host) = File::open(file).map(Host::of) else { return false };
    // CuPy may come to write another layout, which must not pass in silence.
    host.has_gpu_code() || host.is_cupys && file.extension().is_some_and(|it| it == "cubin")
}

pub fn recognise(head: &Head) -> Option<Recognition> {
    let may_be = head.file.named || has_name(&head.file.path);
    (may_be && is_in(&head.file.disk)).then_some(Recognition::Ours)
}

/// What all the code of one file has in common.
struct Reading<'r> {
    input: Ustr,
    finality: Finality,
    origin: &'r Origin<'r>,
    texts: Texts,
    is_tritons: bool,
    /// The file, if it is one of CuPy's cache.
    of_cupy: Option<&'r Path>,
    /// The chains of inlined calls in Triton's IR.
    inlined: Vec<Vec<RecordedLine>>,
    /// The newest CUDA that made any of it, as 129 for 12.9.
    toolkit: AtomicU64,
}

impl Reading<'_> {
    /// The report's path for a source of so many bytes.
    fn source(&self, recorded: Ustr, bytes: u64) -> Ustr {
        let saved = self.of_cupy.and_then(|it| cupy::saved_source(it, &recorded, self.origin));
        saved.unwrap_or_else(|| self.origin.resolve_of_size(recorded, bytes))
    }

    fn routine(&self, symbol: &str, target: Ustr, is_kernel: bool, digest: Option<u64>) -> Routine {
        let gpu = Gpu {
            evidence: is_kernel.then_some(KernelEvidence::Binary),
            finality: self.finality,
            digest,
            ..Gpu::on(target)
        };
        let symbol = self.origin.private().hide(symbol);
        Routine::new(Family::Gpu(gpu.into()), Identity::homeless(Ustr::from(&symbol)), self.input)
    }
}

pub fn read(file: &Candidate, origin: &Origin) -> io::Result<Unit> {
    let host = Host::of(File::open(&file.disk)?);
    let is_empty_of_cupy = host.is_cupys && host.parts.is_empty();
    let is_amd = !is_empty_of_cupy && host.parts.iter().all(|(vendor, _)| *vendor == Vendor::Amd);
    let mut unit = Unit::new(file.path, if is_amd { AMD } else { CUDA });
    let finality = if host.is_linked { Finality::LinkedFile } else { Finality::Object };
    let triton = triton::Compiled::beside(&file.disk, &mut unit);
    let texts = Texts::beside(&file.disk, triton.is_some(), &mut unit);
    let inlined = triton.as_ref().map(triton::Compiled::chains).unwrap_or_default();
    let (is_tritons, toolkit) = (triton.is_some(), AtomicU64::default());
    let (input, of_cupy) = (file.path, host.is_cupys.then_some(file.disk.as_path()));
    let reading = Reading { input, finality, origin, texts, is_tritons, of_cupy, inlined, toolkit };
    let (mut has_images, mut is_unknown) = (false, is_empty_of_cupy && host.cut_at.is_none());
    for (vendor, range) in &host.parts {
        let outcomes = read_part(&host.bytes(&file.disk, range)?, *vendor, &reading);
        has_images |= !outcomes.is_empty();
        is_unknown |= outcomes.iter().any(|it| matches!(it, Err(Flaw::UnknownLayout)));
        if outcomes.iter().any(|it| matches!(it, Err(Flaw::Damaged))) {
            unit.damaged(
                Position::Byte(range.start),
                "the GPU code that starts here is damaged or cut short; build it again",
            );
        }
        unit.routines.extend(outcomes.into_iter().flatten().flatten());
    }
    if let Some(at) = host.cut_at {
        unit.damaged(
            Position::Byte(at),
            "the file is cut short, so kernels may be missing; build it again",
        );
    }
    if let Some(triton) = triton {
        let kernels = unit.routines.iter_mut().filter(|it| it.kernel_evidence().is_some());
        kernels.for_each(|kernel| triton.describe(kernel));
        reading.texts.report_lost_code(&mut unit);
    } else if let toolkit @ 1.. = reading.toolkit.into_inner() {
        unit.input.compilation.compiler =
            Some(format!("CUDA {}.{}", toolkit / 10, toolkit % 10).into());
    }
    for routine in &unit.routines {
        unit.input.count(routine.kind().name().into(), 1);
    }
    if is_unknown {
        unit.problem(ProblemKind::Skipped, UNKNOWN_LAYOUT);
    } else if !has_images && host.cut_at.is_none() {
        unit.problem(ProblemKind::Missing, NO_MACHINE_CODE);
    }
    // An executable that is named also gives the loops of its host code.
    if file.named && host.is_linked && host.has_line_table {
        unit.code = binary::read(file, origin)?.code;
    }
    Ok(unit)
}

/// An outcome for each GPU's code, and one more if the container itself has a flaw.
fn read_part(bytes: &[u8], vendor: Vendor, reading: &Reading) -> Vec<Result<Vec<Routine>, Flaw>> {
    let (images, container) = unpack::images(bytes, vendor);
    let outcomes = images.par_iter().flat_map_iter(|image| {
        unpack::each_gpus_code(image, vendor, |code| match vendor {
            Vendor::Amd => amd::read(code, reading),
            _ => cubin::read(code, image.suffix, reading),
        })
    });
    outcomes.chain(container.err().map(Err)).collect()
}
