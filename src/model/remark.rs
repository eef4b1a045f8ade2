//! Something a compiler said about a place.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use internment::Intern;
use ustr::Ustr;

use super::dialect::Label;
use super::{Fact, Identity, Place, Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Missed,
    Applied,
    Info,
}

impl Outcome {
    /// Lists show what was missed first.
    pub fn position(self) -> u8 {
        match self {
            Outcome::Missed => 0,
            Outcome::Applied => 1,
            Outcome::Info => 2,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    /// The producer's word for the record, such as `AnalysisFPCommute`.
    pub kind: Ustr,
    pub pass: Ustr,
    pub name: Ustr,
    /// `outcome` and `fact` are derived from the three names above. Code should match on these two,
    /// and use the names only for display.
    pub outcome: Outcome,
    pub fact: Fact,
    pub place: Option<Place>,
    /// An id shared by the vectorizer's verdict on a loop and its reasons. 0 for other remarks.
    pub attempt: u64,
    pub message: Message,
    /// How often the code ran in a profile; the highest figure among the repeats.
    pub hotness: Option<u64>,
    /// How many records said this.
    pub count: u64,
}

impl Remark {
    /// The facts follow from the names, also in a snapshot.
    pub fn rename(&mut self, name: Ustr) {
        let Remark { kind, pass, place, attempt, count, hotness, .. } = *self;
        let renamed = Remark::new(kind, pass, name, place, self.message.clone());
        *self = Remark { attempt, count, hotness, ..renamed };
    }

    pub fn says_vectorized(&self) -> bool {
        self.fact == Fact::Verdict(Verdict::Vectorized)
    }

    /// A remark that was said once.
    pub fn new(kind: Ustr, pass: Ustr, name: Ustr, place: Option<Place>, message: Message) -> Self {
        let label = Label { kind: &kind, pass: &pass, name: &name };
        let (outcome, fact) = (label.outcome(), label.fact(&message));
        Remark {
            kind,
            pass,
            name,
            outcome,
            fact,
            place,
            attempt: 0,
            message,
            hotness: None,
            count: 1,
        }
    }

    /// The function that an inliner's remark is about.
    pub fn callee(&self) -> Option<Identity> {
        self.message.arg("Callee").map(Arg::identity)
    }

    /// A hash that is equal for repeats of the same remark, within one run.
    pub fn digest(&self) -> u64 {
        digest((self.kind, self.pass, self.name, self.place, self.attempt, &self.message))
    }

    /// A hash of its kind and place, within one run. It leaves out the message, whose figures often move,
    /// and counts lines from `start`, so that an edit above the function does not change it.
    pub fn digest_of_decision(&self, start: Option<Place>) -> u64 {
        let position = self.place.map(|place| {
            let first_line = start.filter(|it| it.file == place.file).map_or(0, |it| it.line);
            (place.line.wrapping_sub(first_line), place.column)
        });
        digest((self.pass, self.name, position, self.count))
    }

    /// Tells apart the loops that one function has at one place, such as a Rust iterator's.
    pub fn attempt<'r>(place: Option<Place>, reasons: impl Iterator<Item = &'r Remark>) -> u64 {
        // Snapshots store it, so it is hashed from text, the same on every machine.
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for (name, place) in
            reasons.map(|reason| (reason.name, reason.place)).chain([(Ustr::default(), place)])
        {
            let (file, line, column) =
                place.map_or(("", 0, 0), |place| (place.file.as_str(), place.line, place.column));
            [name.as_bytes(), file.as_bytes(), &line.to_le_bytes(), &column.to_le_bytes()]
                .iter()
                .for_each(|part| hasher.update(part));
        }
        hasher.digest()
    }

    pub fn add_repeat(&mut self, repeat: &Remark) {
        self.count += repeat.count;
        self.hotness = self.hotness.max(repeat.hotness);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arg {
    pub key: Ustr,
    pub value: Ustr,
    pub place: Option<Place>,
}

impl Arg {
    pub fn intern(self) -> Intern<Arg> {
        // The intern table has a single lock, so each thread caches its recent arguments.
        const SLOTS: usize = 1 << 13;
        thread_local!(static RECENT: RefCell<Vec<Option<Intern<Arg>>>> = RefCell::new(vec![None; SLOTS]));
        RECENT.with_borrow_mut(|recent| match &mut recent[digest(self) as usize % SLOTS] {
            Some(known) if **known == self => *known,
            slot => *slot.insert(Intern::new(self)),
        })
    }

    /// The routine that a `Callee` or `Caller` argument names.
    pub fn identity(&self) -> Identity {
        let declared = self.place.filter(|place| place.line > 0);
        Identity::in_file(self.value, declared.map(|place| place.file))
    }
}

/// The text of a remark is its arguments' values, joined.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// Interned, since in real builds 24 of 25 arguments also occur in another message.
    args: Arc<[Intern<Arg>]>,
    /// Computed on the thread that parsed the record, so that merging compares one number.
    /// It is made from addresses, so it differs between runs.
    digest: u64,
}

impl Message {
    pub fn new(args: &[Arg]) -> Self {
        args.iter().map(|arg| arg.intern()).collect()
    }

    pub fn args(&self) -> &[Intern<Arg>] {
        &self.args
    }

    pub fn arg(&self, key: &str) -> Option<&Arg> {
        self.args.iter().map(|arg| &**arg).find(|arg| arg.key == key)
    }

    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Option<T> {
        self.arg(key)?.value.parse().ok()
    }

    pub fn text(&self) -> String {
        self.args.iter().map(|arg| arg.value.as_str()).collect()
    }
}

impl FromIterator<Intern<Arg>> for Message {
    fn from_iter<I: IntoIterator<Item = Intern<Arg>>>(args: I) -> Self {
        let args: Arc<[_]> = args.into_iter().collect();
        Message { digest: digest(&args), args }
    }
}

impl Hash for Message {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest);
    }
}

fn digest(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
