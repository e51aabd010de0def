fn main() {
    #[cfg(target_feature = "crt-static")]
    sandbox::sys::map_program_in_huge_pages();
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    sandbox::sys::use_built_in_name_services();
    std::process::exit(supervisor::commands::main());
}
