pub struct Payment {
    pub account: usize,
    pub cents: u64,
}

fn digit(byte: u8) -> Option<u64> {
    byte.is_ascii_digit().then(|| u64::from(byte - b'0'))
}

fn number(text: &[u8], at: &mut usize) -> u64 {
    let mut value = 0;
    while let Some(digit) = digit(text[*at]) {
        value = 10 * value + digit;
        *at += 1;
    }
    *at += 1;
    value
}

#[inline(never)]
pub fn payments(text: &[u8]) -> Vec<Payment> {
    let mut payments = Vec::with_capacity(text.len() / 8);
    let mut at = 0;
    while at < text.len() {
        let account = number(text, &mut at) as usize;
        let cents = number(text, &mut at);
        payments.push(Payment { account, cents });
    }
    payments
}
