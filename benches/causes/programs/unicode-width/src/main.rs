//! Measures the columns of a table in several scripts. Usage: app ROUNDS

use std::hint::black_box;
use unicode_width::UnicodeWidthStr;

#[inline(never)]
fn widest(cells: &[String]) -> usize {
    cells.iter().map(|cell| cell.width()).max().unwrap_or(0)
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let words = ["Größenänderung", "производительность", "性能の測定", "plain text", "성능 측정"];
    let cells: Vec<String> = (0..200).map(|i| words[i % 5].repeat(1 + i % 3)).collect();
    println!("{}", (0..rounds).map(|_| widest(black_box(&cells))).sum::<usize>());
}
