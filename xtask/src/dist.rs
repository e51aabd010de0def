#[derive(clap::Args)]
pub struct Arguments {}

pub fn run(_: &Arguments) -> crate::shell::Result {
    crate::shell::planlock("dev").and(Err("this task is not written".into()))
}
