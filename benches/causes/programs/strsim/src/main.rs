//! Finds the nearest name to each misspelt one. Usage: app MEASURE NAMES

fn names(count: usize, mut state: u32) -> Vec<String> {
    let mut next = move || {
        state = state.wrapping_mul(1664525).wrapping_add(1013904223);
        state >> 24
    };
    (0..count).map(|_| (0..12 + next() % 16).map(|_| char::from(b'a' + (next() % 20) as u8)).collect()).collect()
}

fn main() {
    let words: Vec<String> = std::env::args().collect();
    let score: fn(&str, &str) -> f64 = match words[1].as_str() {
        "jaro" => strsim::jaro,
        "osa" => |a, b| -(strsim::osa_distance(a, b) as f64),
        _ => |a, b| -(strsim::levenshtein(a, b) as f64),
    };
    let known = names(100, 1);
    let mut sum = 0.0;
    for typed in names(words[2].parse().unwrap(), 2) {
        sum += known.iter().map(|name| score(name, &typed)).fold(f64::MIN, f64::max);
    }
    println!("{sum:.1}");
}
