//! Mixes tracks, filters the mix and meters it. Usage: app BLOCKS

mod effects;

fn track(pitch: usize) -> Vec<i32> {
    (0..4096).map(|i| (i * pitch % 2000) as i32 - 1000).collect()
}

fn main() {
    let blocks: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let tracks: Vec<Vec<i32>> = (3..11).map(track).collect();
    let mut bus = vec![0; 4096];
    let mut sum = 0;
    for block in 0..blocks {
        bus.fill(0);
        for track in &tracks {
            effects::mix(&mut bus, track, block as u32 % 3);
        }
        effects::low_pass(&mut bus);
        sum += effects::crossings(&bus) + effects::power(&bus) as usize;
    }
    println!("{sum}");
}
