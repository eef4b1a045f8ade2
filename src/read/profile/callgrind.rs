//! The output of `valgrind --tool=callgrind`. Names set the scene for the lines of costs below
//! them. Each of those has an address (with `--dump-instr=yes`), a line, and a count of each event:
//!
//! ```text
//! fn=(12) work
//! 0x1320 25 10
//! cfn=(14) nest
//! calls=10 0x1290 19
//! * * 245900
//! +5 * 10
//! ```
//!
//! The line after `calls=` has the cost of that call instead, and the one after `jump=` or `jcnd=`
//! says where that jump is.

use std::io::Read;

use ustr::Ustr;

use super::raw::{Address, Object, RawLocation, RawProfile, function_name, hex};
use crate::model::{Cost, Count, CountedCall, CountedJump, OrderedMap, Position, Unit, Weighing};
use crate::read::lines::Lines;
use crate::support::text;

pub fn recognise(start: &str) -> bool {
    start.starts_with("# callgrind format")
        || start.lines().take(50).any(|line| line.starts_with("events: "))
}

pub fn read(text: impl Read, unit: &mut Unit) -> RawProfile {
    let mut reader = Callgrind { positions: vec![(Axis::Line, 0)], ..Callgrind::default() };
    let (mut lines, mut bytes) = (Lines::new(text), Vec::new());
    let (mut first_damage, mut damaged) = (None, 0_u64);
    while lines.read_into(&mut bytes) {
        if reader.add(String::from_utf8_lossy(&bytes).trim()).is_none() {
            first_damage.get_or_insert(lines.number);
            damaged += 1;
        }
    }
    let end = Position::Line(lines.number);
    lines.finish(unit);
    if let Some(line) = first_damage {
        let skipped = text::counted(damaged, "line");
        let reason = format!("not callgrind's format, so {skipped} skipped; run callgrind again");
        unit.damaged(Position::Line(line), reason);
    } else if unit.problems.is_empty() && !reader.is_whole() {
        let reason = "its costs do not add up to a `totals:` line, so it is cut or damaged; \
                      let callgrind run to its end";
        unit.damaged(end, reason);
    }
    reader.profile.counts.merge_repeats();
    reader.profile
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Instruction,
    Line,
    Other,
}

type Positions = Vec<(Axis, u64)>;

/// What a column of costs adds to.
#[derive(Clone, Copy, PartialEq)]
enum Event {
    Executed,
    FirstLevelMisses,
    LastLevelMisses,
    Mispredictions,
    Other,
}

impl Event {
    fn named(name: &str) -> Self {
        match name {
            "Ir" => Event::Executed,
            "D1mr" | "D1mw" => Event::FirstLevelMisses,
            "DLmr" | "DLmw" => Event::LastLevelMisses,
            "Bcm" | "Bim" => Event::Mispredictions,
            _ => Event::Other,
        }
    }
}

#[derive(Clone, Copy)]
enum Transfer {
    Call { target: RawLocation, count: u64 },
    Jump { target: RawLocation, taken: u64 },
}

/// A name is spelled out once, as `(12) work`. After that it is `(12)`.
#[derive(Default)]
struct Names(OrderedMap<u64, Ustr>);

impl Names {
    fn get(&mut self, text: &str) -> Option<Ustr> {
        let text = text.trim();
        let split = text.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        match split.and_then(|(id, name)| Some((id.parse().ok()?, name.trim()))) {
            Some((id, "")) => self.0.get(&id).copied(),
            Some((id, name)) => Some(*self.0.entry(id).insert_entry(name.into()).get()),
            // As in `(below main)`.
            None => Some(text.into()),
        }
    }
}

#[derive(Default)]
struct Callgrind {
    profile: RawProfile,
    events: Vec<Event>,
    objects: Names,
    files: Names,
    functions: Names,
    /// What the first columns of a line are, and their latest values.
    positions: Positions,
    object: Option<usize>,
    file: Option<Ustr>,
    function: Option<Ustr>,
    callee: Ustr,
    /// Of the next call, where they are not the caller's.
    callees_object: Option<Option<usize>>,
    callees_file: Option<Option<Ustr>>,
    /// What the next line of costs is the place of.
    transfer: Option<Transfer>,
    /// The sum of all costs read, and the sums that the parts of the file state.
    counted: u128,
    totals: Option<u128>,
    summaries: Option<u128>,
    /// A part has begun since the last `totals:`.
    is_in_part: bool,
}

impl Callgrind {
    /// `None` if the line is not understood.
    fn add(&mut self, line: &str) -> Option<()> {
        match line.bytes().next() {
            None | Some(b'#') => Some(()),
            Some(b'0'..=b'9' | b'+' | b'-' | b'*') => self.add_costs(line),
            _ => match line.split_at(line.find(['=', ':'])?) {
                (key, value) if value.starts_with('=') => self.set_name(key, &value[1..]),
                (key, value) => self.set_header(key, &value[1..]),
            },
        }
    }

    /// Cachegrind writes the same format, and ends it with `summary:`.
    fn is_whole(&self) -> bool {
        self.totals.filter(|_| !self.is_in_part).or(self.summaries) == Some(self.counted)
    }

    fn set_header(&mut self, key: &str, value: &str) -> Option<()> {
        let mut words = value.split_ascii_whitespace();
        let first_count = || words.clone().next().map_or(Some(0), number).map(u128::from);
        match key {
            "part" => self.is_in_part = true,
            "summary" => *self.summaries.get_or_insert(0) += first_count()?,
            "totals" => {
                *self.totals.get_or_insert(0) += first_count()?;
                self.is_in_part = false;
            }
            "positions" => {
                let axis = |word| match word {
                    "instr" => Axis::Instruction,
                    "line" => Axis::Line,
                    _ => Axis::Other,
                };
                self.positions = words.map(|word| (axis(word), 0)).collect();
            }
            "events" => {
                self.events = words.clone().map(Event::named).collect();
                let simulated = [Event::LastLevelMisses, Event::Mispredictions];
                self.profile.counts.is_simulated =
                    simulated.iter().all(|it| self.events.contains(it));
                let event = words.next()?;
                let event = if event == "Ir" { "instructions" } else { event };
                self.profile.weighing.get_or_insert(Weighing::Counted(event.into()));
                self.profile.has_other_events |= words.next().is_some();
            }
            _ => {}
        }
        Some(())
    }

    fn set_name(&mut self, key: &str, value: &str) -> Option<()> {
        match key {
            "ob" => self.object = self.object_named(value)?,
            "fl" | "fi" | "fe" => self.file = known(self.files.get(value)?),
            "fn" => self.function = function_name(without_context(&self.functions.get(value)?)),
            "cfn" => self.callee = without_context(&self.functions.get(value)?).into(),
            "cob" => self.callees_object = Some(self.object_named(value)?),
            "cfi" | "cfl" => self.callees_file = Some(known(self.files.get(value)?)),
            "calls" => self.start_call(value)?,
            "jump" | "jcnd" => self.start_jump(value)?,
            // These matter only because they may be the first to spell a name out.
            "jfi" => _ = self.files.get(value)?,
            "jfn" | "frfn" => _ = self.functions.get(value)?,
            "rec" => {}
            _ => return None,
        }
        Some(())
    }

    /// The inner `None` is for code in no known file.
    fn object_named(&mut self, value: &str) -> Option<Option<usize>> {
        let path = known(self.objects.get(value)?);
        Some(path.map(|path| self.profile.object(Object::new(&path, None))))
    }

    /// From `10 0x1290 19`: how often, and where to.
    fn start_call(&mut self, value: &str) -> Option<()> {
        let mut words = value.split_ascii_whitespace();
        let count = number(words.next()?)?;
        let object = self.callees_object.take().unwrap_or(self.object);
        let file = self.callees_file.take().unwrap_or(self.file);
        // Other tools that write this format may leave the target out.
        let positions = self.positions_after(&mut words).unwrap_or_default();
        let target = location(&positions, object, file, function_name(&self.callee));
        self.transfer = Some(Transfer::Call { target, count });
        Some(())
    }

    /// The same, where a conditional jump has `7/10` for taken 7 times of 10.
    fn start_jump(&mut self, value: &str) -> Option<()> {
        let mut words = value.split_ascii_whitespace();
        let taken = number(words.next()?.split('/').next()?)?;
        let positions = self.positions_after(&mut words)?;
        // Without its line, which may be in another file.
        let target = location(&positions, self.object, None, self.function);
        self.transfer = Some(Transfer::Jump { target, taken });
        Some(())
    }

    /// Each of the first words is a position, or a step from the latest one.
    fn positions_after<'w>(&self, words: &mut impl Iterator<Item = &'w str>) -> Option<Positions> {
        let positions = self.positions.iter().map(|&(axis, latest)| {
            let word = words.next()?;
            let position = match word.split_at_checked(1)? {
                ("*", "") => latest,
                ("+", step) => latest.checked_add(number(step)?)?,
                ("-", step) => latest.checked_sub(number(step)?)?,
                _ => number(word)?,
            };
            Some((axis, position))
        });
        positions.collect()
    }

    fn add_costs(&mut self, line: &str) -> Option<()> {
        let transfer = self.transfer.take();
        self.profile.weighing?;
        let mut words = line.split_ascii_whitespace();
        self.positions = self.positions_after(&mut words)?;
        // Zeros at the end are left out, and the line after a jump has no counts at all.
        let first = words.clone().next().map_or(Some(0), number)?;
        let here = location(&self.positions, self.object, self.file, self.function);
        match transfer {
            Some(Transfer::Call { target, count }) => self.add_call(here, target, count, first),
            Some(Transfer::Jump { target, taken }) if here.address.is_some() => {
                let (from, to) = (self.profile.location(here), self.profile.location(target));
                self.profile.counts.jumps.push(CountedJump { from, to, taken });
            }
            _ if first == 0 => {}
            _ => {
                let count = self.count(words)?;
                let location = self.profile.location(here);
                self.counted += u128::from(first);
                self.profile.stacks.add(&[location], Cost { weight: first as f64, samples: 0.0 });
                let has_addresses = self.positions.iter().any(|it| it.0 == Axis::Instruction);
                if has_addresses && self.events.first() == Some(&Event::Executed) {
                    *self.profile.counts.instructions.entry(location).or_default() += count;
                }
            }
        }
        Some(())
    }

    fn add_call(&mut self, site: RawLocation, target: RawLocation, count: u64, cost: u64) {
        let (site, target) = (self.profile.location(site), self.profile.location(target));
        let (callee, target, weight) = (self.callee, Some(target), cost as f64);
        self.profile.counts.calls.push(CountedCall { site, callee, target, count, weight });
    }

    fn count<'w>(&self, words: impl Iterator<Item = &'w str>) -> Option<Count> {
        let mut count = Count::default();
        for (event, word) in self.events.iter().zip(words) {
            let sum = match event {
                Event::Executed => &mut count.executed,
                Event::FirstLevelMisses => &mut count.first_level_misses,
                Event::LastLevelMisses => &mut count.last_level_misses,
                Event::Mispredictions => &mut count.mispredictions,
                Event::Other => continue,
            };
            *sum = sum.saturating_add(number(word)?);
        }
        Some(count)
    }
}

fn known(name: Ustr) -> Option<Ustr> {
    (name != "???").then_some(name)
}

fn location(
    positions: &[(Axis, u64)],
    object: Option<usize>,
    file: Option<Ustr>,
    function: Option<Ustr>,
) -> RawLocation {
    let position = |wanted| positions.iter().find(|(axis, _)| *axis == wanted);
    let line = position(Axis::Line).and_then(|(_, line)| u32::try_from(*line).ok());
    // Callgrind has taken off where the object was loaded, if it knows the object.
    let address = position(Axis::Instruction).filter(|_| object.is_some());
    RawLocation {
        object,
        address: address.map(|(_, address)| Address::Linked(*address)),
        function,
        is_inlined: false,
        line: file.zip(line.filter(|line| *line > 0)),
    }
}

fn number(word: &str) -> Option<u64> {
    word.strip_prefix("0x").map_or_else(|| word.parse().ok(), hex)
}

/// `nest` of `nest'2`, a recursive call, and of `nest'work'main`, from `--separate-callers`.
/// The quote of a lifetime stays, as in `for<'a> fn(&'a u8)`.
fn without_context(name: &str) -> &str {
    let mut starts = name.match_indices('\'').map(|(at, _)| &name[..at]);
    starts.find(|start| !start.ends_with(['<', '&', ' '])).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::super::testing::{describe, read, read_fixture, stacks};
    use super::*;

    fn self_cost(profile: &RawProfile, function: &str) -> f64 {
        let is_in =
            |frame: u32| profile.locations[frame as usize].function == Some(function.into());
        profile
            .stacks
            .iter()
            .filter(|(frames, _)| is_in(frames[0]))
            .map(|(_, cost)| cost.weight)
            .sum()
    }

    fn calls(profile: &RawProfile) -> Vec<String> {
        let describe = |call: &CountedCall| {
            format!("{} > {} = {}", describe(profile, call.site), call.callee, call.weight)
        };
        profile.counts.calls.iter().map(describe).collect()
    }

    #[test]
    fn costs_are_those_of_callgrind_annotate() {
        for name in ["lines.callgrind.gz", "instructions.callgrind.gz"] {
            let profile = read_fixture(name);
            assert_eq!(profile.weighing, Some(Weighing::Counted("instructions".into())));
            assert_eq!(profile.problems, [], "{name}");
            assert_eq!(profile.stacks.total(), Cost { weight: 409_311.0, samples: 0.0 }, "{name}");
            assert_eq!(self_cost(&profile, "heavy.constprop.0"), 143_410.0, "{name}");
            assert_eq!(self_cost(&profile, "shared"), 122_960.0, "{name}");
        }
    }

    #[test]
    fn a_call_is_at_the_address_that_objdump_gives() {
        let calls = calls(&read_fixture("instructions.callgrind.gz"));
        let call = "app nest @1298 app.c:20 > heavy.constprop.0 = 143410";
        assert!(calls.contains(&call.to_owned()));
    }

    const SMALL: &str = "positions: instr line\nevents: Ir Dr\nob=(1) /opt/app\nfl=(1) a.c\n\
        fn=(1) f'2\n0x10 5 3 1\njfi=(2) b.h\njump=1 +9 +9\n+2 *\nfi=(2)\n+2 -1 4\n\
        cfn=(2) g'f\ncalls=1 0x80 9\n* * 50\nob=(2) ???\nfl=(3) ???\nfn=(3) 0x0000a0\n0xa0 0 2\n";

    #[test]
    fn names_and_positions_are_unpacked() {
        let profile = read(format!("{SMALL}totals: 9 1\n"));
        assert_eq!(stacks(&profile), ["app f @10 a.c:5 = 3", "app f @14 b.h:4 = 4", " = 2"]);
        assert_eq!(calls(&profile), ["app f @14 b.h:4 > g = 50"]);
        assert!(profile.has_other_events && profile.problems.is_empty());
    }

    #[test]
    fn a_file_that_misses_its_totals_is_cut() {
        for end in ["", "totals: 12\n", "totals: 9\npart: 2\n"] {
            let profile = read(format!("{SMALL}{end}"));
            assert_eq!(profile.stacks.total().weight, 9.0);
            assert!(profile.problems[0].reason.contains("cut"));
        }
    }
}
