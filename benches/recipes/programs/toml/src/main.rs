//! Reads TOML and writes it again, several times over. Usage: app FILE

fn main() {
    let mut text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    for _ in 0..5 {
        text = text.parse::<toml::Table>().unwrap().to_string();
    }
    print!("{text}");
}
