//! Notices a file that a compiler is still writing, or has begun again.

use std::fs::File;
use std::io::{self, Read, Take};
use std::path::Path;

/// Reads as many bytes as the file had when it was opened. If its size has changed by then, the
/// read fails instead of reporting the end of the file.
pub struct Steady {
    file: Take<File>,
    /// The size when it was opened. `None` for a pipe.
    size: Option<u64>,
}

impl Steady {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let size = Some(file.metadata()?).filter(|file| file.is_file()).map(|file| file.len());
        Ok(Steady { file: file.take(size.unwrap_or(u64::MAX)), size })
    }
}

impl Read for Steady {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read(buffer)?;
        if let Some(size) = self.size.filter(|_| length == 0 && !buffer.is_empty())
            && (self.file.limit() > 0 || self.file.get_ref().metadata()?.len() != size)
        {
            return Err(io::Error::other("its size changed, so it is still being written"));
        }
        Ok(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_grows_or_shrinks_gives_its_bytes_and_then_an_error() {
        for (size, kept, is_whole) in
            [(9, "abcdef", false), (4, "abcd", false), (6, "abcdef", true)]
        {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, "abcdef").unwrap();
            let (mut steady, mut bytes) = (Steady::open(file.path()).unwrap(), Vec::new());
            file.as_file().set_len(size).unwrap();
            assert_eq!(steady.read_to_end(&mut bytes).is_ok(), is_whole);
            assert_eq!(bytes, kept.as_bytes());
        }
    }
}
