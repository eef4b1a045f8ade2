fn main() {
    // These are embedded with `include_dir!`, which cannot tell Cargo when a file changes.
    for folder in ["themes/default/layouts", "themes/default/assets", "content/guide", "julia"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
