fn main() {
    std::process::exit(supervisor::commands::main());
}
