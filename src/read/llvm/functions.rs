//! Folds a compile's remarks, in the order that they were written, into its routines.

use foldhash::HashMap;
use rayon::prelude::*;
use ustr::Ustr;

use super::function::Function;
use super::inlining::{Inliner, Inlining};
use crate::discover::Origin;
use crate::model::{
    Content, Fact, Identity, Input, OrderedMap, Outcome, Place, Remark, Routine, Tree, Width,
    dialect, symbols,
};

pub struct Functions {
    input: Ustr,
    names_functions: bool,
    functions: OrderedMap<Ustr, Function>,
    /// From `Callee` and `Caller` arguments.
    declarations: HashMap<Ustr, Place>,
    inlining: Inlining,
    /// The vectorizer gives its reasons just before its verdict, often on other lines.
    reasons: Vec<(Ustr, Remark)>,
}

/// Whether the remark's position in the file matters, so that its repeats cannot be merged early.
pub fn is_ordered(remark: &Remark) -> bool {
    remark.fact.is_inlined() || remark.is_from_vectorizer()
}

/// Whether it is only there to tell what was inlined earlier, and where functions are declared.
pub fn is_repeated(remark: &Remark) -> bool {
    remark.message.args().last().is_some_and(|arg| arg.key == dialect::REPEATED)
}

/// Code that the compiler made, such as rustc's allocator shim, which may have no location.
pub fn is_generated(routine: &Routine) -> bool {
    ["__clang_", "__rust", "__hip_", "__cuda_", "__device_stub__"]
        .iter()
        .any(|mark| routine.identity.symbol.contains(mark))
}

impl Functions {
    pub fn new(input: &Input) -> Self {
        Functions {
            input: input.path,
            names_functions: input.content != Content::Log,
            functions: OrderedMap::default(),
            declarations: HashMap::default(),
            inlining: Inlining::default(),
            reasons: Vec::new(),
        }
    }

    pub fn add(&mut self, function: Ustr, remark: Remark) {
        if remark.is_from_vectorizer() {
            // Its pass may be empty in the record.
            return self
                .add_vectorizers(function, Remark { pass: dialect::VECTORIZER.into(), ..remark });
        }
        if matches!(remark.fact, Fact::Inlining(_)) {
            for arg in remark.message.args() {
                if let Some(place) = arg.place.filter(|place| place.line > 0) {
                    self.declare(arg.value, place);
                }
            }
        }
        if remark.fact.is_inlined() {
            self.inlining.add(function, &remark);
        }
        if !is_repeated(&remark) {
            self.function(function).add(remark);
        } else if let Some(start) = remark.place.filter(|_| remark.fact == Fact::FrameSize) {
            self.declare(function, start);
        }
    }

    /// For GCC, which gives the inlined functions around a call (`through`, innermost first)
    /// separately from the message.
    pub fn add_inlined(&mut self, function: Ustr, remark: Remark, through: Vec<Ustr>, by: Inliner) {
        self.inlining.add_through(function, &remark, through, by);
        self.function(function).add(remark);
    }

    /// Gives each clone what has been inlined into its origin so far.
    pub fn copy_inlining_to_clones(&mut self, origin_of: impl Fn(&str) -> Option<Ustr>) {
        for clone in self.functions.keys() {
            origin_of(clone).into_iter().for_each(|origin| self.inlining.copy(origin, *clone));
        }
    }

    /// The first place given for a symbol stands.
    pub fn declare(&mut self, symbol: Ustr, place: Place) {
        self.declarations.entry(symbol).or_insert(place);
    }

    fn function(&mut self, symbol: Ustr) -> &mut Function {
        self.functions.entry(symbol).or_insert_with(|| Function::new(symbol, self.input))
    }

    fn add_vectorizers(&mut self, function: Ustr, mut remark: Remark) {
        // Pending reasons are normally released when the function changes. A log groups remarks by
        // file instead, and a reason may be in a header while its loop is not.
        let is_another_function =
            |(earlier, _): &(Ustr, Remark)| *earlier != function && self.names_functions;
        if self.reasons.last().is_some_and(is_another_function) {
            self.release_reasons(None, 0);
        }
        if remark.outcome == Outcome::Info && remark.fact != Fact::LoopSkipped {
            return self.reasons.push((function, remark));
        }
        remark.attempt =
            Remark::attempt(remark.place, self.reasons.iter().map(|(_, reason)| reason));
        self.release_reasons(Some(function), remark.attempt);
        self.function(function).add(remark);
    }

    fn release_reasons(&mut self, owner: Option<Ustr>, attempt: u64) {
        for (function, reason) in std::mem::take(&mut self.reasons) {
            self.function(owner.unwrap_or(function)).add(Remark { attempt, ..reason });
        }
    }

    pub fn finish(mut self, origin: &Origin) -> Vec<Routine> {
        self.release_reasons(None, 0);
        let Functions { functions, declarations, mut inlining, .. } = self;
        let finished: Vec<_> = (Vec::from_iter(functions).into_par_iter())
            .map(|(symbol, function)| (symbol, function.finish(declarations.get(&symbol).copied())))
            .collect();
        let routines: OrderedMap<Ustr, Routine> = finished.into_iter().collect();
        let roots: Vec<usize> = routines.keys().map(|symbol| inlining.snapshot(*symbol)).collect();
        let frames = inlining.into_frames(|symbol| match routines.get(&symbol) {
            Some(routine) => (routine.identity, routine.place),
            None => {
                let place = declarations.get(&symbol).copied();
                (Identity::in_file(symbol, place.map(|place| place.file)), place)
            }
        });
        // With LTO, rustc's records also have the crates that were compiled without lines.
        let own_code_has_lines =
            origin.is_rustcs() && routines.values().any(|it| it.place.is_some());
        let is_foreign = |routine: &Routine| {
            is_generated(routine) || own_code_has_lines && routine.places().next().is_none()
        };
        let routines = routines.into_values().zip(roots).map(|(mut routine, root)| {
            routine.trees.push(Tree::new(Width::Bodies, frames[root].clone()));
            routine.library = routine
                .place
                .map_or_else(|| is_foreign(&routine), |place| origin.is_library(place.file))
                || symbols::is_allocator_shim(&routine.identity.symbol);
            routine
        });
        let mut routines: Vec<Routine> = routines.collect();
        super::pragmas::mark_switched_off(&mut routines, origin);
        routines
    }
}
