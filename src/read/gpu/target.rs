//! Works out which GPU a record file is for, since no record states it.

use ustr::Ustr;

use crate::model::{Unit, Vendor};
use crate::support::paths;

/// From names such as `k-hip-amdgcn-amd-amdhsa-gfx90a:xnack+.opt.yaml` and
/// `libk.so.nvptx64.sm_80.img.opt.ld.yaml`. Stems contain `-` and `.` too, so the last match wins.
pub fn from_name(path: &str) -> Option<Ustr> {
    let name = paths::file_name(path);
    let stem = name.rfind(".opt.").map_or(name, |end| &name[..end]);
    let mut starts = stem.rmatch_indices(['-', '.']).map(|(at, _)| at + 1);
    let architecture = starts.find_map(|start| architecture(&stem[start..]));
    let spir =
        stem.split_once("-sycl-").and_then(|(_, triple)| triple.split_once("-unknown-unknown"));
    match (architecture, spir) {
        (Some(architecture), _) => Some(architecture.into()),
        (_, Some((vendor, device))) => Some(device.strip_prefix('-').unwrap_or(vendor).into()),
        _ => [("nvptx64-nvidia-cuda", "nvptx64"), ("amdgcn-amd-amdhsa", "amdgcn")]
            .into_iter()
            .find_map(|(triple, vendor)| stem.contains(triple).then(|| vendor.into())),
    }
}

/// The `sm_90a` or `gfx90a:xnack-` that `text` starts with.
fn architecture(text: &str) -> Option<&str> {
    let (model, shortest) = (text.strip_prefix("sm_").map(|model| (model, 2)))
        .or(text.strip_prefix("gfx").map(|model| (model, 3)))?;
    let length = model.bytes().take_while(u8::is_ascii_hexdigit).count();
    let mut rest = &model[length..];
    if length < shortest
        || !model.starts_with(|first: char| first.is_ascii_digit())
        || !(rest.is_empty() || rest.starts_with(['.', '-', ':']))
    {
        return None;
    }
    while let Some(sign) = rest.strip_prefix(':').and_then(|feature| feature.find(['+', '-'])) {
        rest = &rest[sign + 2..];
    }
    Some(&text[..text.len() - rest.len()])
}

/// Guesses from the records themselves, which show the vendor but not the architecture.
pub fn from_content(unit: &Unit) -> Option<Ustr> {
    let has_pass = |pass: &str| unit.input.by_pass.contains_key(&pass.into());
    let has_opcode = |opcode: &str| {
        let opcode = Ustr::from(opcode);
        unit.routines.iter().any(|routine| routine.opcodes.contains_key(&opcode))
    };
    let mentions = |property: &str, intrinsic: &str| {
        has_pass("kernel-info")
            && unit.routines.iter().any(|routine| {
                let mut args = routine.remarks.iter().flat_map(|remark| remark.message.args());
                routine.metrics.iter().any(|(metric, _)| metric.name().starts_with(property))
                    || args.any(|arg| arg.value.starts_with(intrinsic))
            })
    };
    let vendor = if has_pass("kernel-resource-usage")
        || has_opcode("S_ENDPGM")
        || mentions("amdgpu-", "@llvm.amdgcn.")
    {
        Vendor::Amd.name()
    } else if has_opcode("ret;") || mentions("maxntid", "@llvm.nvvm.") {
        Vendor::Nvidia.name()
    } else if has_pass("sycl") {
        "spir64"
    } else if has_pass("kernel-info") {
        Vendor::Unknown.name()
    } else {
        return None;
    };
    Some(vendor.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_file_name_gives_the_target() {
        for (name, target) in [
            ("b/k-cuda-nvptx64-nvidia-cuda-sm_90a.opt.yaml", Some("sm_90a")),
            (
                "gfx900-a.b-hip-amdgcn-amd-amdhsa-gfx90a:sramecc-:xnack+.opt.yaml",
                Some("gfx90a:sramecc-:xnack+"),
            ),
            ("libk.so.nvptx64.sm_80.img.opt.ld.yaml", Some("sm_80")),
            ("k-gfx1100-0a1b2c.out.opt.ld.yaml", Some("gfx1100")),
            ("k-openmp-nvptx64-nvidia-cuda.opt.yaml", Some("nvptx64")),
            ("a-sycl-spir64-unknown-unknown.opt.yaml", Some("spir64")),
            ("a-sycl-spir64_gen-unknown-unknown-pvc.opt.yaml", Some("pvc")),
            ("sm_80/gfx.cpp.opt.yaml", None),
            ("draw-gfx2d.opt.yaml", None),
            ("gemm_sm_80.cu.opt.yaml", None),
            ("gfx900.cpp.opt.yaml", None),
        ] {
            assert_eq!(super::from_name(name).as_deref(), target, "{name}");
        }
    }
}
