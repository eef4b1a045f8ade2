#[inline(never)]
pub fn text_width(text: &[u8], widths: &[u32]) -> u32 {
    let mut total = 0;
    for &byte in text {
        total += widths[byte as usize];
    }
    total
}
