//! Finds the routine that each function of a binary is the code of.

use foldhash::HashMap;
use itertools::Itertools;

use crate::model::{
    ChartFrame, CodeFrame, Compiler, Family, Identity, MachineFunction, Metric, Place, Routine,
    RoutineId, Subject, Tree, Width, symbols,
};
use crate::support::paths;

/// By what share the records and a binary may differ on the instructions of one function.
const SIZE_DOUBT: f64 = 0.2;

/// A function that has code of the user's and no records is added to `routines`.
pub fn find_or_add(
    functions: Vec<MachineFunction>,
    routines: &mut Vec<Routine>,
) -> Vec<(MachineFunction, Option<RoutineId>)> {
    if functions.is_empty() {
        return Vec::new();
    }
    let mut by_name: HashMap<&str, Vec<RoutineId>> = HashMap::default();
    for (index, routine) in routines.iter().enumerate().filter(|(_, routine)| routine.is_on_cpu()) {
        let name = symbols::without_suffix(routine.identity.symbol.as_str());
        by_name.entry(name).or_default().push(RoutineId(index));
    }
    let with_routines = functions.into_iter().map(|function| {
        let namesakes =
            by_name.entry(symbols::without_suffix(function.symbol.as_str())).or_default();
        let routine = best_of(namesakes, &function, routines).or_else(|| {
            routines.push(without_records(&function)?);
            namesakes.push(RoutineId(routines.len() - 1));
            namesakes.last().copied()
        });
        (function, routine)
    });
    with_routines.collect()
}

/// The file tells static functions apart, the suffix clones, and the folder or else the size builds.
fn best_of(
    namesakes: &[RoutineId],
    function: &MachineFunction,
    routines: &[Routine],
) -> Option<RoutineId> {
    let own_frames = function.chains.iter().filter_map(|chain| chain.last());
    let files = own_frames.map(|frame| frame.place).unique_by(|place| place.file).collect_vec();
    let is_in_its_file = |id: &RoutineId| {
        let declared = routines[id.0].place;
        declared.is_none_or(|declared| files.iter().any(|place| place.is_in_file_of(declared)))
    };
    let fit = |id: &RoutineId| {
        let routine = &routines[id.0];
        let has_same_path = routine
            .place
            .is_some_and(|declared| files.iter().any(|place| place.file == declared.file));
        let symbol = routine.identity.symbol;
        let matched_bytes = function.symbol.starts_with(symbol.as_str()).then_some(symbol.len());
        // The records do not count the padding, and GCC's have no size.
        let may_have_same_size = routine.metrics.value(Metric::Instructions).is_none_or(|said| {
            let built = function.instructions.len() as f64;
            (said - built).abs() <= SIZE_DOUBT * built
        });
        // CMake has `CMakeFiles/app.dir/Release/a.o` for `Release/app`.
        let is_in_its_input = |folder: &&str| routine.input.split('/').any(|it| it == *folder);
        (
            has_same_path,
            matched_bytes,
            paths::shared_depth(&routine.input, &function.binary),
            function.binary.split('/').filter(is_in_its_input).count(),
            may_have_same_size,
            !routine.metrics.is_empty(),
        )
    };
    namesakes.iter().copied().filter(is_in_its_file).rev().max_by_key(fit)
}

fn without_records(function: &MachineFunction) -> Option<Routine> {
    // A library's function may hold the user's code, as the one that starts a thread does.
    let CodeFrame { place: start, library, .. } =
        function.start().filter(|_| function.places().next().is_some())?;
    let identity =
        Identity::in_file(symbols::without_suffix(&function.symbol).into(), Some(start.file));
    let alone = ChartFrame::new(Subject::Routine(identity), 1.0, Vec::new());
    let note = Some("No record describes this function. It was found in the binary.".into());
    Some(Routine {
        place: Some(Place { column: 0, ..start }),
        library,
        trees: vec![Tree { note, ..Tree::new(Width::Functions, alone.into()) }],
        ..Routine::new(Family::Cpu(Compiler::Unknown), identity, function.binary)
    })
}
