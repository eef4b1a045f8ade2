//! Takes each GPU's code out of its containers.

use std::fs::File;
use std::io;
use std::path::Path;

use super::host::Host;
use super::image::{Flaw, Image};
use super::{amd, bundle, fatbin};
use crate::model::Vendor;

/// A cubin or a code object.
pub struct Unpacked {
    pub vendor: Vendor,
    pub bytes: Vec<u8>,
    /// What it was compiled from, if the file has that too.
    pub ptx: Option<String>,
}

/// All that can be read of a file, for a disassembler.
pub fn unpack(file: &Path) -> io::Result<Vec<Unpacked>> {
    let mut all = Vec::new();
    let host = Host::of(File::open(file)?);
    for (vendor, range) in host.parts.iter().cloned() {
        let bytes = host.bytes(file, &range)?;
        for image in images(&bytes, vendor).0 {
            let ptx = image.ptx.as_ref().and_then(|ptx| ptx.unpack().ok());
            let ptx =
                ptx.map(|ptx| String::from_utf8_lossy(&ptx).trim_end_matches('\0').to_owned());
            let owned =
                |code: &[u8]| Ok(Unpacked { vendor, bytes: code.to_vec(), ptx: ptx.clone() });
            all.extend(each_gpus_code(&image, vendor, owned).into_iter().flatten());
        }
    }
    Ok(all)
}

/// The images in one part of a file, and whether their container is whole.
pub(super) fn images(bytes: &[u8], vendor: Vendor) -> (Vec<Image<'_>>, Result<(), Flaw>) {
    let mut images = Vec::new();
    let container = match vendor {
        _ if bytes.starts_with(b"\x7fELF") => return (vec![Image::plain(bytes)], Ok(())),
        Vendor::Amd => bundle::add_images(bytes, &mut images),
        _ => fatbin::add_cubins(bytes, &mut images),
    };
    (images, container)
}

/// A compressed bundle of AMD's is one image, with the code for several GPUs.
pub(super) fn each_gpus_code<T>(
    image: &Image,
    vendor: Vendor,
    read: impl Fn(&[u8]) -> Result<T, Flaw>,
) -> Vec<Result<T, Flaw>> {
    match image.unpack() {
        Err(flaw) => vec![Err(flaw)],
        Ok(code) if vendor == Vendor::Amd && !amd::is_start(&code) => match bundle::unpacked(&code)
        {
            Ok(inner) => inner.iter().map(|image| read(image.bytes)).collect(),
            Err(flaw) => vec![Err(flaw)],
        },
        Ok(code) => vec![read(&code)],
    }
}
