//! Turns Markdown into HTML, without its extensions and with them. Usage: app FILE

use pulldown_cmark::{html, Options, Parser};

fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap()).unwrap();
    for options in [Options::empty(), Options::ENABLE_TABLES, Options::all()] {
        let mut page = String::new();
        html::push_html(&mut page, Parser::new_ext(&text, options));
        print!("{page}");
    }
}
