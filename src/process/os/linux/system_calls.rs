//! Which files a system call is about to change.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::libc;
use nix::unistd::Pid;

use crate::support::{limits, paths};

/// It has this number on every architecture, and `libc` does not name it on all.
const FCHMODAT2: i64 = 452;

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Write,
    /// These two fail by themselves if the name is taken.
    MakeFolder,
    MakeFile,
    /// These two fail by themselves if there is no such file.
    Remove,
    /// Of the mode, owner, times or length. Landlock stops only the last, and only since Linux 6.2.
    SetMetadata,
}

/// A path as a call gives it: relative to an open folder, and by its address in the caller's memory.
/// Without an address, it is the open file itself.
#[derive(Clone, Copy)]
struct Name {
    descriptor: i32,
    address: u64,
}

/// A change that one call makes.
struct Target {
    effect: Effect,
    name: Name,
    /// Whether a link at the end of the path is followed.
    follows: bool,
}

/// The changes that a process, which is stopped at a system call, would make by it. Paths are real.
pub fn changes(process: Pid) -> Vec<(Effect, PathBuf)> {
    let Some((number, arguments)) = call_at_entry(process) else { return Vec::new() };
    let change = |target: Target| {
        let path = resolve(process, &target)?;
        let exists = path.symlink_metadata().is_ok();
        let would_succeed = match target.effect {
            Effect::Write => true,
            Effect::MakeFolder | Effect::MakeFile => !exists,
            Effect::Remove | Effect::SetMetadata => exists,
        };
        would_succeed.then_some((target.effect, path))
    };
    targets(number, arguments).into_iter().filter_map(change).collect()
}

/// The call's number and arguments. `None` when the process is returning from it.
#[cfg(target_arch = "x86_64")]
fn call_at_entry(process: Pid) -> Option<(i64, [u64; 5])> {
    /// A 32-bit program has another, and other numbers for its calls.
    const CODE_SEGMENT_64: u64 = 0x33;
    let it = nix::sys::ptrace::getregs(process).ok()?;
    let is_entry = it.rax as i64 == -i64::from(libc::ENOSYS) && it.cs == CODE_SEGMENT_64;
    is_entry.then_some((it.orig_rax as i64, [it.rdi, it.rsi, it.rdx, it.r10, it.r8]))
}

#[cfg(target_arch = "aarch64")]
fn call_at_entry(process: Pid) -> Option<(i64, [u64; 5])> {
    let registers = nix::sys::ptrace::getregs(process).ok()?.regs;
    let is_entry = registers[7] == 0;
    is_entry.then_some((registers[8] as i64, *registers.first_chunk()?))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn call_at_entry(_: Pid) -> Option<(i64, [u64; 5])> {
    None
}

fn targets(number: i64, arguments: [u64; 5]) -> Vec<Target> {
    use Effect::*;
    let at =
        |index: usize| Name { descriptor: arguments[index] as i32, address: arguments[index + 1] };
    let path = |index: usize| Name { descriptor: libc::AT_FDCWD, address: arguments[index] };
    let open_file = Name { descriptor: arguments[0] as i32, address: 0 };
    let has = |index: usize, flags: i32| arguments[index] as i32 & flags != 0;
    let writes = |index| has(index, libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC);

    let file = |effect, name| Target { effect, name, follows: true };
    let link = |effect, name| Target { effect, name, follows: false };
    let metadata_at = |flags: usize| Target {
        effect: SetMetadata,
        name: at(0),
        follows: !has(flags, libc::AT_SYMLINK_NOFOLLOW),
    };
    #[allow(clippy::unnecessary_cast, reason = "the numbers have 32 bits on some systems")]
    match number as libc::c_long {
        libc::SYS_openat if writes(2) => vec![file(Write, at(0))],
        libc::SYS_mkdirat => vec![link(MakeFolder, at(0))],
        libc::SYS_mknodat => vec![link(MakeFile, at(0))],
        libc::SYS_symlinkat => vec![link(MakeFile, at(1))],
        libc::SYS_linkat => vec![link(MakeFile, at(2))],
        libc::SYS_unlinkat => vec![link(Remove, at(0))],
        libc::SYS_renameat2 => vec![link(Remove, at(0)), link(Write, at(2))],
        libc::SYS_truncate | libc::SYS_setxattr | libc::SYS_removexattr => {
            vec![file(SetMetadata, path(0))]
        }
        libc::SYS_fchmod | libc::SYS_fchown | libc::SYS_fsetxattr => {
            vec![file(SetMetadata, open_file)]
        }
        libc::SYS_fchmodat => vec![file(SetMetadata, at(0))],
        libc::SYS_utimensat => vec![metadata_at(3)],
        libc::SYS_fchownat => vec![metadata_at(4)],
        _ if number == FCHMODAT2 => vec![metadata_at(3)],

        // Newer architectures have only the calls above.
        #[cfg(target_arch = "x86_64")]
        older => match older {
            libc::SYS_open if writes(1) => vec![file(Write, path(0))],
            libc::SYS_creat => vec![file(Write, path(0))],
            libc::SYS_mkdir => vec![link(MakeFolder, path(0))],
            libc::SYS_symlink | libc::SYS_link => vec![link(MakeFile, path(1))],
            libc::SYS_unlink | libc::SYS_rmdir => vec![link(Remove, path(0))],
            libc::SYS_rename => vec![link(Remove, path(0)), link(Write, path(1))],
            libc::SYS_renameat => vec![link(Remove, at(0)), link(Write, at(2))],
            libc::SYS_chmod | libc::SYS_chown | libc::SYS_utime | libc::SYS_utimes => {
                vec![file(SetMetadata, path(0))]
            }
            libc::SYS_lchown => vec![link(SetMetadata, path(0))],
            _ => Vec::new(),
        },
        #[cfg(not(target_arch = "x86_64"))]
        _ => Vec::new(),
    }
}

/// `None` for what is not a file of its own, such as a pipe or `/dev/stdout`.
fn resolve(process: Pid, target: &Target) -> Option<PathBuf> {
    let Name { descriptor, address } = target.name;
    let given = if address == 0 { PathBuf::new() } else { read_path(process, address)? };
    // These lead elsewhere for each process, so they cannot be resolved from ours.
    let own_files = ["/proc", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr"];
    if own_files.iter().any(|start| given.starts_with(start)) {
        return None;
    }
    let path = match descriptor {
        _ if given.is_absolute() => given,
        libc::AT_FDCWD => fs::read_link(format!("/proc/{process}/cwd")).ok()?.join(given),
        _ => fs::read_link(format!("/proc/{process}/fd/{descriptor}")).ok()?.join(given),
    };
    match (path.parent(), path.file_name()) {
        _ if !path.is_absolute() => None,
        (Some(folder), Some(name)) if !target.follows => Some(paths::real(folder).join(name)),
        _ => Some(paths::real(&path)),
    }
}

fn read_path(process: Pid, address: u64) -> Option<PathBuf> {
    let mut bytes = [0; limits::PATH_BYTES];
    let memory = File::open(format!("/proc/{process}/mem")).ok()?;
    let length = memory.read_at(&mut bytes, address).ok()?;
    let end = memchr::memchr(0, &bytes[..length])?;
    Some(Path::new(OsStr::from_bytes(&bytes[..end])).to_owned())
}
