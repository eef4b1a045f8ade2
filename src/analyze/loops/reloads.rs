//! Loads whose address never changes, and which stay in their loop because of a store.

use foldhash::{HashMap, HashSet};

use crate::model::{Fact, Place, Remark, Routine};

#[derive(Clone, Copy)]
pub struct Reload<'r> {
    pub remark: &'r Remark,
    pub load: Place,
    /// The nearest store that may change it.
    pub store: Place,
}

/// In the order of their places. One pass says that the load stays, and another names the store.
pub fn of(routine: &Routine) -> Vec<Reload<'_>> {
    let kept = (routine.remarks.iter()).filter(|remark| remark.fact == Fact::LoadKeptInLoop);
    let kept: HashMap<Place, &Remark> =
        kept.filter_map(|remark| Some((remark.place?, remark))).collect();
    if kept.is_empty() {
        return Vec::new();
    }
    let (mut reloads, mut gone) = (Vec::new(), HashSet::default());
    for later in &routine.remarks {
        let Some((&load, &remark)) = later.place.and_then(|place| kept.get_key_value(&place))
        else {
            continue;
        };
        let is = |key, value: &str| later.message.arg(key).filter(|arg| arg.value == value);
        match later.fact {
            Fact::LoadClobbered => {
                // A store on an earlier line may be outside the loop. One on a later line can only
                // come before the load by going round it.
                let store = is("ClobberedBy", "store").and_then(|store| store.place);
                let store =
                    store.filter(|store| store.file == load.file && store.line >= load.line);
                reloads.extend(store.map(|store| Reload { remark, load, store }));
            }
            // The passes run several times, so a load that stayed may be gone in the end.
            Fact::LoadReplaced | Fact::MovedOutOfLoop { is_load: true } => _ = gone.insert(load),
            _ => {}
        }
    }
    reloads.retain(|reload| !gone.contains(&reload.load));
    reloads.sort_unstable_by_key(|reload| (reload.load, reload.store));
    reloads.dedup_by_key(|reload| reload.load);
    reloads
}

/// Those of sorted `reloads` that are on the line of `place`.
pub fn on_line<'a, 'r>(reloads: &'a [Reload<'r>], place: Place) -> &'a [Reload<'r>] {
    let line = |reload: &Reload| (reload.load.file, reload.load.line);
    let start = reloads.partition_point(|reload| line(reload) < (place.file, place.line));
    let end = reloads.partition_point(|reload| line(reload) <= (place.file, place.line));
    &reloads[start..end]
}
