use crate::parse::Payment;

#[inline(never)]
pub fn post(accounts: &mut [u64], payments: &[Payment]) {
    for payment in payments {
        accounts[payment.account] += payment.cents - payment.cents / 64;
    }
}

/// Adds up the places of the first accounts in the order of wealth.
#[inline(never)]
pub fn rank(accounts: &[u64], first: usize) -> u64 {
    let mut sum = 0;
    for own in &accounts[..first] {
        sum += accounts.iter().filter(|other| *other > own).count() as u64;
    }
    sum
}

#[inline(never)]
pub fn checksum(text: &[u8]) -> u32 {
    let mut sum = 0u32;
    for byte in text {
        sum = sum.rotate_left(5) ^ u32::from(*byte);
    }
    sum
}
