//! Puts back enough of the template arguments to tell apart names that were shortened alike.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use crate::model::symbols;
use crate::support::text::clip;

const LEFT_OUT: &str = "<…>";
const ARGUMENTS: usize = 3;
const ARGUMENT_CHARS: usize = 28;

/// An argument at any depth, and how many equal ones came before it.
type Argument<'n> = (&'n str, usize);

/// A distinct name for each of `qualified`, which are sorted and all shorten to `short`.
pub fn tell_apart(short: &str, qualified: &[&str]) -> Vec<String> {
    let arguments = qualified.iter().map(|name| arguments(name)).collect_vec();
    let mut holders: HashMap<Argument, HashSet<usize>> = HashMap::default();
    for (index, own) in arguments.iter().enumerate() {
        own.iter().for_each(|argument| _ = holders.entry(*argument).or_default().insert(index));
    }
    let names = arguments.iter().map(|own| match &telling(own, &holders, qualified.len())[..] {
        [] => short.to_owned(),
        telling => {
            let shown =
                telling.iter().map(|(text, _)| clip(symbols::last_part(text), ARGUMENT_CHARS));
            short.replacen(LEFT_OUT, &format!("<…{}…>", shown.format(", ")), 1)
        }
    });
    let names = names.collect_vec();
    // What is left differs only in the order of its arguments, or deep inside one.
    let alike: HashSet<String> = names.iter().duplicates().cloned().collect();
    let numbered = names.into_iter().zip(1..);
    numbered
        .map(
            |(name, number)| if alike.contains(&name) { format!("{name} #{number}") } else { name },
        )
        .collect()
}

fn arguments(name: &str) -> Vec<Argument<'_>> {
    let mut seen: HashMap<&str, usize> = HashMap::default();
    let parts = name.split(['<', '>', ',']).map(str::trim).filter(|part| !part.is_empty());
    parts
        .map(|part| (part, *seen.entry(part).and_modify(|count| *count += 1).or_default()))
        .collect()
}

/// The rarest arguments, each of which rules out more of the others. They come in their own order.
fn telling<'n>(
    own: &[Argument<'n>],
    holders: &HashMap<Argument, HashSet<usize>>,
    all: usize,
) -> Vec<Argument<'n>> {
    /// Keeps the work linear where thousands of names share an argument.
    const RIVALS: usize = 64;
    let differing = own.iter().enumerate().filter(|(_, argument)| holders[*argument].len() < all);
    let mut rarest_first = differing.sorted_by_key(|(_, argument)| holders[*argument].len());
    let Some(rarest) = rarest_first.next() else { return Vec::new() };
    let mut chosen = vec![rarest];
    let mut rivals =
        holders[rarest.1].iter().filter(|_| holders[rarest.1].len() <= RIVALS).collect_vec();
    for next in rarest_first {
        let before = rivals.len();
        rivals.retain(|rival| holders[next.1].contains(rival));
        chosen.extend((rivals.len() < before && chosen.len() < ARGUMENTS).then_some(next));
    }
    chosen
        .into_iter()
        .sorted_by_key(|(position, _)| *position)
        .map(|(_, argument)| *argument)
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_differs_stays() {
        let names = ["f<P<int>, a::Max, 4>", "f<P<int>, a::Sum, 4>", "f<P<long>, a::Sum, 4>"];
        assert_eq!(super::tell_apart("f<…>", &names), ["f<…Max…>", "f<…int, Sum…>", "f<…long…>"]);
        assert_eq!(super::tell_apart("f<…>", &["f<a, b>", "f<b, a>"]), ["f<…> #1", "f<…> #2"]);
    }
}
