//! Matches versions against requirements, as a resolver does. Usage: app ROUNDS

use semver::{Version, VersionReq};

fn main() {
    let rounds: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let texts: Vec<String> = (0..500).map(|i| format!("{}.{}.{}{}", i % 4, i % 23, i, ["", "-rc.1", ""][i % 3])).collect();
    let wanted = ["^1.2", ">=2.3, <3", "~0.7.1"].map(|text| VersionReq::parse(text).unwrap());
    let mut matches = 0;
    for _ in 0..rounds {
        for text in &texts {
            let version = Version::parse(text).unwrap();
            matches += wanted.iter().filter(|it| it.matches(&version)).count();
        }
    }
    println!("{matches}");
}
