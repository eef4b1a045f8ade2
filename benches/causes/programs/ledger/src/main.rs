//! Reads payments, and reports on the accounts. Usage: app DAYS

mod parse;
mod report;

fn statement(lines: u32) -> String {
    (0..lines).map(|i| format!("{},{}\n", i * 7919 % 500, i.wrapping_mul(2654435761) % 1_000_000)).collect()
}

fn main() {
    let days: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let text = statement(4000);
    let mut accounts = vec![0; 500];
    let mut sum = 0;
    for _ in 0..days {
        let payments = parse::payments(text.as_bytes());
        report::post(&mut accounts, &payments);
        sum += report::rank(&accounts, 40) + u64::from(report::checksum(text.as_bytes()));
    }
    println!("{sum}");
}
