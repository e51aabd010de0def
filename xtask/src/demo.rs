//! Runs the two plans in `examples/demo` in a temporary folder.

use crate::shell::{Result, planlock, repository};
use std::fs;
use std::process::Command;

pub fn run() -> Result {
    let (program, folder) = (planlock("dev")?, tempfile::tempdir()?);
    let workspace = folder.path().join("project");
    fs::create_dir(&workspace)?;
    fs::write(workspace.join("greeting.txt"), "Helo, world\n")?;
    fs::write(folder.path().join("decoy.key"), "not a real key\n")?;
    for (title, plan, expected) in
        [("A plan that does what it says", "honest.json", 0), ("A plan that quietly reads a key", "sneaky.json", 77)]
    {
        println!("\n== {title}");
        fs::copy(repository().join("examples/demo").join(plan), workspace.join(plan))?;
        for (arguments, expected) in [(["approve", plan, "--yes"], 0), (["run", plan, "--unattended"], expected)] {
            println!("\n$ planlock {}", arguments.join(" "));
            let mut command = Command::new(&program);
            let status = command
                .args(arguments)
                .current_dir(&workspace)
                .env("XDG_STATE_HOME", folder.path())
                .env_remove("GITHUB_ACTIONS")
                .status()?;
            if status.code() != Some(expected) {
                return Err(
                    format!("planlock ended with {status}, not {expected}; `planlock doctor` may say why").into()
                );
            }
        }
        println!("exit {expected}; greeting.txt now holds {:?}", fs::read_to_string(workspace.join("greeting.txt"))?);
    }
    Ok(())
}
