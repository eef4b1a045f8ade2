//! Charges a recording's stacks and dynamic calls to its methods.

use foldhash::HashMap;
use ustr::Ustr;

use crate::model::{
    Amount, Call, CallKind, Identity, Kind, Metrics, OrderedMap, OrderedSet, Place, Routine,
    Signature, Stacks, Step, Subject, Tone, Tree, Width,
};

/// A frame, with its file resolved.
#[derive(Clone, Copy)]
pub struct Frame {
    pub name: Ustr,
    pub place: Option<Place>,
    /// An inlined frame has none.
    pub method: Option<Identity>,
    pub is_users: bool,
    pub is_native: bool,
}

pub struct Stack {
    pub width: Width,
    pub frames: Vec<Frame>,
    /// What was running below the last frame: a callee, or a part of the runtime.
    pub leaf: Option<(Subject, Tone)>,
    pub amount: Amount,
}

#[derive(Default)]
pub struct Methods {
    input: Ustr,
    routines: OrderedMap<Identity, Routine>,
    /// The methods of one name in one file, by first line.
    namesakes: HashMap<(Ustr, Ustr), Vec<(u32, Identity)>>,
    /// Counted calls, or else sampled lookup time, by caller, callee and site.
    calls: OrderedMap<(Identity, Subject, Option<Place>), Amount>,
    pub signatures: OrderedSet<(Identity, Ustr)>,
    /// Kept until the end, when every method that an inlined frame may belong to is known.
    pub stacks: Vec<Stack>,
}

impl Methods {
    pub fn new(input: Ustr) -> Self {
        Methods { input, ..Methods::default() }
    }

    /// `name` is as frames give it, without its module.
    pub fn declare(&mut self, name: Ustr, identity: Identity, place: Option<Place>, library: bool) {
        self.define(identity, place, library);
        if let Some(place) = place {
            self.namesakes.entry((name, place.file)).or_default().push((place.line, identity));
        }
    }

    /// Of a method that was declared.
    pub fn metrics(&mut self, method: Identity) -> &mut Metrics {
        &mut self.routines[&method].metrics
    }

    fn define(&mut self, identity: Identity, place: Option<Place>, library: bool) {
        let new = || Routine { place, library, ..Routine::new(Kind::Method, identity, self.input) };
        self.routines.entry(identity).or_insert_with(new);
    }

    /// A frame's own method; for an inlined one, the namesake that starts last before its line.
    fn method_of(&self, frame: &Frame) -> Option<Identity> {
        frame.method.or_else(|| {
            let place = frame.place.filter(|_| frame.is_users)?;
            let namesakes = self.namesakes.get(&(frame.name, place.file))?;
            namesakes
                .iter()
                .filter(|(first, _)| *first <= place.line)
                .max()
                .map(|(_, method)| *method)
        })
    }

    /// Charges a dynamic call to the innermost line of the user's, so that Base's inlined
    /// frames stay under the method that can be changed.
    fn charge(&mut self, frames: &[Frame], callee: Subject, amount: Amount) -> Option<()> {
        let innermost = (frames.iter().rposition(|frame| frame.is_users))
            .or_else(|| frames.iter().rposition(|frame| !frame.is_native))?;
        let Frame { name, place, is_users, .. } = frames[innermost];
        let caller = frames[..=innermost].iter().rev().find_map(|frame| self.method_of(frame));
        let caller =
            caller.unwrap_or(Identity { symbol: name, home: place.map(|place| place.file) });
        self.define(caller, place, !is_users);
        let key = (caller, callee, place.filter(|place| place.line > 0));
        self.calls.entry(key).and_modify(|sum| *sum = sum.plus(amount)).or_insert(amount);
        Some(())
    }

    /// The methods, and the whole run's trees.
    pub fn finish(mut self) -> (Vec<Routine>, Vec<Tree>) {
        let mut trees = Vec::new();
        let stacks = std::mem::take(&mut self.stacks);
        let has_counts = stacks.iter().any(|stack| stack.width == Width::Dispatches);
        for width in [Width::Time, Width::Dispatches, Width::Allocated] {
            let mut tree = Stacks::new(width, Subject::Label(self.input));
            for Stack { frames, leaf, amount, .. } in
                stacks.iter().filter(|stack| stack.width == width)
            {
                if let Some((callee, Tone::Costly)) = *leaf
                    && has_counts == (width == Width::Dispatches)
                {
                    self.charge(frames, callee, *amount);
                }
                tree.add(&self.steps(frames, *leaf), *amount);
            }
            let (whole, by_method) = tree.into_trees();
            trees.extend(whole);
            for (method, tree) in by_method {
                self.routines[&method].trees.push(tree);
            }
        }
        for ((caller, callee, site), amount) in self.calls {
            let call = Call { callee, kind: CallKind::Dispatched, site, amount: Some(amount) };
            self.routines[&caller].calls.push(call);
        }
        for (method, text) in self.signatures {
            self.routines[&method].signatures.push(Signature { text, dispatched: true });
        }
        (self.routines.into_values().collect(), trees)
    }

    /// The leaf says what the runtime was doing, and stands for its own frames at the end.
    fn steps(&self, frames: &[Frame], leaf: Option<(Subject, Tone)>) -> Vec<Step> {
        let in_runtime =
            frames.iter().rev().take_while(|frame| leaf.is_some() && frame.is_native).count();
        let steps = frames[..frames.len() - in_runtime].iter().map(|frame| Step {
            subject: self.method_of(frame).map_or(Subject::Label(frame.name), Subject::Routine),
            place: frame.place,
            tone: if frame.is_users { Tone::Code } else { Tone::Group },
        });
        steps.chain(leaf.map(|(subject, tone)| Step { subject, place: None, tone })).collect()
    }
}
