//! GPU code as it was built: cubins and AMD's code objects, alone or inside a host's file.
//!
//! These files also hold PTX and command lines. Neither is ever read.

mod amd;
mod bundle;
mod code_map;
mod cubin;
mod cubin_info;
mod cubin_lines;
mod fatbin;
mod host;
mod image;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use rayon::prelude::*;
use ustr::Ustr;

use crate::discover::{Candidate, Origin};
use crate::model::{
    Content, Family, Finality, Format, Gpu, Identity, KernelEvidence, Position, ProblemKind,
    Routine, Unit, Vendor,
};
use crate::read::head::{Head, Recognition};
use crate::read::{binary, open};
pub use cubin::RESERVED_SHARED_BYTES;
use host::Host;
use image::{Flaw, Image};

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
    File::open(file).is_ok_and(|file| !Host::of(file).parts.is_empty())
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
}

impl Reading<'_> {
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
    let is_amd = host.parts.iter().all(|(vendor, _)| *vendor == Vendor::Amd);
    let mut unit = Unit::new(file.path, if is_amd { AMD } else { CUDA });
    let finality = if host.is_linked { Finality::LinkedFile } else { Finality::Object };
    let reading = Reading { input: file.path, finality, origin };
    let (mut has_images, mut is_unknown) = (false, false);
    for (vendor, range) in &host.parts {
        let mut stream = File::open(&file.disk)?;
        stream.seek(SeekFrom::Start(range.start))?;
        let bytes = open::read_whole(stream.take(range.end - range.start))?;
        let outcomes = read_part(&bytes, *vendor, &reading);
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
            "the archive is cut short, so kernels may be missing; build it again",
        );
    }
    for routine in &unit.routines {
        unit.input.count(routine.kind().name().into(), 1);
    }
    if is_unknown {
        unit.problem(ProblemKind::Skipped, UNKNOWN_LAYOUT);
    } else if !has_images {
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
    let mut images = Vec::new();
    let container = match vendor {
        _ if bytes.starts_with(b"\x7fELF") => {
            images.push(Image::plain(bytes));
            Ok(())
        }
        Vendor::Amd => bundle::add_images(bytes, &mut images),
        _ => fatbin::add_cubins(bytes, &mut images),
    };
    let outcomes = images.par_iter().flat_map_iter(|image| match (image.unpack(), vendor) {
        (Err(flaw), _) => vec![Err(flaw)],
        (Ok(code), Vendor::Amd) if !amd::is_start(&code) => match bundle::unpacked(&code) {
            Ok(inner) => inner.iter().map(|image| amd::read(image.bytes, reading)).collect(),
            Err(flaw) => vec![Err(flaw)],
        },
        (Ok(code), Vendor::Amd) => vec![amd::read(&code, reading)],
        (Ok(code), _) => vec![cubin::read(&code, image.suffix, reading)],
    });
    outcomes.chain(container.err().map(Err)).collect()
}
