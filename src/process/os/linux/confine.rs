//! Has the kernel refuse every write outside some folders.

use anyhow::{Context, Result};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope,
    path_beneath_rules,
};

use crate::process::os::Confinement;

/// The first version, of Linux 5.19, that lets a build move a file between its own folders.
const OLDEST: ABI = ABI::V2;

/// The thread stays confined, and so does each process that it starts. Other threads are not affected.
pub fn confine_this_thread(confinement: &Confinement) -> Result<()> {
    let required = AccessFs::from_write(OLDEST);
    let mut ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(required)
        .ok()
        .context("that needs Landlock, which is in Linux 5.19 and later unless it is switched off")?
        .set_compatibility(CompatLevel::BestEffort);

    let mut handled = required | AccessFs::Truncate;
    if !confinement.may_call_servers {
        handled |= AccessFs::ResolveUnix;
        ruleset = ruleset.scope(Scope::AbstractUnixSocket)?;
    }
    let exceptions = path_beneath_rules(&confinement.writable, handled);
    ruleset.handle_access(handled)?.create()?.add_rules(exceptions)?.restrict_self()?;
    Ok(())
}
