//! Scrambles messages with a toy stream cipher. Usage: app MESSAGES

type State = [u32; 15];

#[inline(always)]
fn mix(s: &mut State, a: usize, b: usize, c: usize) {
    s[a] = s[a].wrapping_add(s[b]);
    s[c] = (s[c] ^ s[a]).rotate_left(7);
    s[b] = s[b].wrapping_add(s[c]);
}

#[inline(never)]
fn permute(state: &mut State) {
    let mut s = *state;
    for _ in 0..32 {
        for row in 0..5 {
            mix(&mut s, row, 5 + row, 10 + row);
        }
        for row in 0..5 {
            mix(&mut s, 5 + row, 10 + (row + 1) % 5, (row + 3) % 5);
        }
    }
    *state = s;
}

#[inline(never)]
fn scramble(message: &mut [u32], nonce: u32) {
    let mut state: State = std::array::from_fn(|i| nonce + i as u32);
    for block in message.chunks_mut(8) {
        permute(&mut state);
        block.iter_mut().zip(state).for_each(|(word, key)| *word ^= key);
    }
}

fn main() {
    let messages: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let mut message: Vec<u32> = (0..1000).collect();
    for nonce in 0..messages {
        scramble(&mut message, nonce);
    }
    println!("{:x}", message.iter().fold(0, |sum, word| sum ^ word));
}
