//! The standard input that perfsite was given, for each run of the workload.

use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use xxhash_rust::xxh3::Xxh3;

pub enum Input {
    /// What is typed at a terminal cannot be given again.
    Nothing,
    /// A file, from an offset.
    Stored(File, u64),
    /// A pipe, and the file to keep its bytes in. It may never end, so it is not read ahead: the
    /// first run reads it, and the later ones get what had arrived by the end of that.
    Unread(File, PathBuf),
    /// The copy that is being made. Taking it away ends the copying.
    Reading(Arc<Mutex<Option<File>>>, PathBuf),
}

impl Input {
    pub fn of_this_process(copy: PathBuf) -> io::Result<Self> {
        let mut file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        Ok(match file.metadata()?.is_file() {
            true => {
                let offset = file.stream_position()?;
                Input::Stored(file, offset)
            }
            false if file.is_terminal() => Input::Nothing,
            false => Input::Unread(file, copy),
        })
    }

    pub fn for_next_run(&mut self) -> io::Result<Stdio> {
        match self {
            Input::Nothing => Ok(Stdio::null()),
            Input::Stored(file, offset) => {
                file.seek(SeekFrom::Start(*offset))?;
                Ok(file.try_clone()?.into())
            }
            Input::Unread(pipe, path) => {
                let copy = Arc::new(Mutex::new(Some(File::create(&path)?)));
                let (reader, writer) = io::pipe()?;
                let (pipe, shared) = (pipe.try_clone()?, copy.clone());
                std::thread::spawn(move || relay(pipe, writer, &shared));
                *self = Input::Reading(copy, path.clone());
                Ok(reader.into())
            }
            Input::Reading(copy, path) => {
                let is_whole = copy.lock().is_ok_and(|mut copy| copy.take().is_some());
                if !is_whole {
                    return Err(io::Error::other(
                        "cannot keep the standard input; set TMPDIR to a folder with room",
                    ));
                }
                *self = Input::Stored(File::open(path)?, 0);
                self.for_next_run()
            }
        }
    }

    /// Adds its bytes to a digest. A pipe's count only after the second run.
    pub fn hash(&mut self, hasher: &mut Xxh3) -> io::Result<()> {
        if let Input::Stored(file, offset) = self {
            file.seek(SeekFrom::Start(*offset))?;
            io::copy(file, hasher)?;
        }
        Ok(())
    }
}

/// A pipe that cannot be read, as under `nohup`, counts as empty.
fn relay(mut from: File, mut workload: PipeWriter, copy: &Mutex<Option<File>>) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        let piece = match from.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(length) => &buffer[..length],
        };
        let is_kept = copy.lock().is_ok_and(|mut copy| {
            copy.take_if(|file| file.write_all(piece).is_err());
            copy.is_some()
        });
        if !is_kept || workload.write_all(piece).is_err() {
            return;
        }
    }
}
