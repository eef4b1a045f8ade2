use std::hint::black_box;

fn main() {
    let text: Vec<u8> = (0..4096).map(|i| (i * 37 % 251) as u8).collect();
    let widths: Vec<u32> = (0..256).map(|i| 4 + i % 9).collect();
    let mut total = 0;
    for _ in 0..200_000 {
        total += u64::from(fix::text_width(black_box(&text), black_box(&widths)));
    }
    println!("{total}");
}
