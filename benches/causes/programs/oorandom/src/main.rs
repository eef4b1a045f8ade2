//! Estimates how far a random walk strays. Usage: app WALKS

use oorandom::Rand32;

#[inline(never)]
fn walk(random: &mut Rand32, steps: u32) -> i64 {
    let (mut x, mut y) = (0i64, 0i64);
    for _ in 0..steps {
        let bits = random.rand_u32();
        x += i64::from(bits & 2) - 1;
        y += i64::from(bits >> 1 & 2) - 1;
    }
    x * x + y * y
}

fn main() {
    let walks: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut random = Rand32::new(7);
    let mut distances: Vec<i64> = (0..walks).map(|_| walk(&mut random, 1000)).collect();
    distances.sort();
    println!("{}", distances[walks / 2]);
}
