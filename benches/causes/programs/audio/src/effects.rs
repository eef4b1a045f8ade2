#[inline(never)]
pub fn mix(bus: &mut [i32], track: &[i32], quieter: u32) {
    for (out, sample) in bus.iter_mut().zip(track) {
        *out += sample >> quieter;
    }
}

#[inline(never)]
pub fn low_pass(bus: &mut [i32]) {
    let mut level = 0;
    for sample in bus {
        level += (*sample - level) >> 3;
        *sample = level;
    }
}

#[inline(never)]
pub fn crossings(bus: &[i32]) -> usize {
    bus.windows(2).filter(|pair| (pair[0] < 0) != (pair[1] < 0)).count()
}

fn soften(sample: f32) -> f32 {
    sample / (1000.0 + sample.abs())
}

/// Returns the power of the signal between two slow averages.
#[inline(never)]
pub fn power(bus: &[i32]) -> f32 {
    let (mut fast, mut slow, mut sum) = (0.0, 0.0, 0.0);
    for sample in bus {
        fast += 0.25 * (soften(*sample as f32) - fast);
        slow += 0.01 * (fast - slow);
        sum += (fast - slow) * (fast - slow);
    }
    sum
}
