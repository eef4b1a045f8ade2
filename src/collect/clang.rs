//! clang, and hipcc through it. The driver edits its own arguments as `CCC_OVERRIDE_OPTIONS` says.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use itertools::iproduct;

const VARIABLE: &str = "CCC_OVERRIDE_OPTIONS";
/// Only clang-cl reads this.
const CL_VARIABLE: &str = "CL";
const RECORD: &str = "-fsave-optimization-record";

/// Without these around our flags, `-Werror` fails a step that has no use for them, such as assembling.
const QUIET: &str = "--start-no-unused-arguments";
const END_QUIET: &str = "--end-no-unused-arguments";
pub const DESCRIBE: &str = "-gen-cdb-fragment-path";

/// clang-cl would warn of most of our flags, so this hides each from it. In `-AI -fsome-flag`, clang-cl
/// sees one unused option with a value, and clang sees the unused `-AI` and then the flag.
const NOT_FOR_CL: &str = "-AI";

/// The outputs in `/dev` that builds name, mostly to try a flag.
const DEVICES: [&str; 3] = ["null", "stdout", "stderr"];

/// Undoes, when dropped, what was done about `/dev`.
pub struct Devices {
    links: PathBuf,
    /// The records that clang may leave there, if it runs as root.
    litter: Vec<PathBuf>,
}

/// clang describes each compile in `jobs`. It fails if it cannot write its records, so it is asked for
/// those only `with_records`.
pub fn prepare(
    build: &mut Command,
    scratch: &Path,
    jobs: &Path,
    with_records: bool,
) -> io::Result<Devices> {
    let jobs = &*jobs.to_string_lossy();
    let mut flags = vec![QUIET];
    // icx makes `-O0` its default level if it sees a `-g`, but not if `-Xarch_host` passes that on.
    flags.extend([NOT_FOR_CL, "-Xarch_host", "-g"]);
    // With more than line tables, AMD's GPUs get other registers and spills.
    flags.extend([NOT_FOR_CL, "-Xarch_device", "-gline-tables-only"]);
    // Many a valgrind gives up on clang's DWARF 5.
    flags.extend([NOT_FOR_CL, "-fdebug-default-version=4"]);
    // Only that flag can be hidden, and not its value. clang-cl takes a path that starts with `/o` for
    // the name of its output, which `/Fo` and `/Fe` then reset. Any other path would be an input.
    let through_opt = format!("/opt/../../..{jobs}");
    flags.extend([
        NOT_FOR_CL,
        DESCRIBE,
        if Path::new(&through_opt).is_dir() { &through_opt } else { jobs },
    ]);
    let mut for_cl = format!("{QUIET} /Fo /Fe {END_QUIET} /clang:{DESCRIBE} /clang:{jobs} ");
    if with_records {
        flags.extend([NOT_FOR_CL, RECORD]);
        for_cl += &format!("/clang:{RECORD} ");
    }
    flags.push(END_QUIET);
    build.env(CL_VARIABLE, for_cl + &std::env::var(CL_VARIABLE).unwrap_or_default());

    // `#` keeps the edits quiet, `s` replaces an argument and `^` puts one first. The build's own
    // flags come later, and so win.
    let mut edits = vec![
        "#".to_owned(),
        // It is replaced and not removed, since it may be the value of `-Xarch_device`. It may reach a
        // GPU, so the host gets no more than line tables either.
        "s/^-g0$/-gline-tables-only/".to_owned(),
        // `cc obj/*` must not link the records. clang passes over an empty argument.
        r"s/^[^-].*\.opt(\.yaml|-record\.json\.gz)$//".to_owned(),
    ];
    edits.extend(flags.iter().rev().map(|flag| format!("^{flag}")));
    let litter = DEVICES.iter().map(|name| Path::new("/dev").join(format!("{name}.opt.yaml")));
    let devices = Devices { links: scratch.join("dev"), litter: litter.collect() };
    edits.extend(devices.redirect()?);
    set(build, edits);
    Ok(devices)
}

/// Adds flags after the build's own, and takes others out.
pub fn change(build: &mut Command, added: &[String], removed: &[String]) {
    let added = [QUIET].into_iter().chain(added.iter().map(String::as_str)).chain([END_QUIET]);
    let mut edits = vec!["#".to_owned()];
    edits.extend(removed.iter().map(|flag| format!("x{flag}")));
    edits.extend(added.map(|flag| format!("+{flag}")));
    set(build, edits);
}

fn set(build: &mut Command, mut edits: Vec<String>) {
    if let Ok(theirs) = std::env::var(VARIABLE) {
        edits.push(theirs.trim_start_matches('#').to_owned());
    }
    build.env(VARIABLE, edits.join(" "));
}

impl Devices {
    /// clang fails if it cannot write its records in `/dev`. This edit names a device through a link,
    /// beside which the records go nowhere.
    fn redirect(&self) -> io::Result<Option<String>> {
        fs::create_dir(&self.links)?;
        for name in DEVICES {
            symlink(Path::new("/dev").join(name), self.links.join(name))?;
        }
        for (name, format) in iproduct!(DEVICES, ["yaml", "bitstream"]) {
            symlink("/dev/null", self.links.join(format!("{name}.opt.{format}")))?;
        }
        // A linker that fails removes its output. That would not stop root, who needs no link
        // unless `try` keeps it from writing in `/dev`.
        fs::set_permissions(&self.links, Permissions::from_mode(0o555))?;
        let is_needed = fs::File::create("/dev/null.opt.yaml").is_err();
        // The pattern ends at the first slash, so it matches one as "neither letter nor digit".
        let (names, links) = (DEVICES.join("|"), self.links.display());
        Ok(is_needed
            .then(|| format!(r"s/^(-o)?[^[:alnum:]]dev[^[:alnum:]]({names})$/\1{links}/\2/")))
    }
}

impl Drop for Devices {
    fn drop(&mut self) {
        _ = fs::set_permissions(&self.links, Permissions::from_mode(0o755));
        self.litter.iter().for_each(|file| _ = fs::remove_file(file));
    }
}
