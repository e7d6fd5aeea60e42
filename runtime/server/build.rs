//! The console's files are embedded, and the compiler alone would not notice a new one.

fn main() {
    println!("cargo::rerun-if-changed=console");
}
