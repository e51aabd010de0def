//! The optimised programs that CI tests.

use crate::shell::{Result, built, cargo, run};
use std::fs;
use std::path::PathBuf;

const NAMES: [&str; 3] = ["planlock", "keep-going", "like-docker"];

pub struct Binaries {
    folder: PathBuf,
}

impl Binaries {
    /// Builds them into `target/optimised`, and the tests too.
    pub fn optimised() -> Result<Self> {
        let folder = std::path::absolute(built("optimised"))?;
        let mut build = cargo(&["build", "--workspace", "--locked", "--config", ".cargo/optimised.toml"]);
        run(build.args(NAMES.iter().flat_map(|name| ["--bin", name])))?;
        fs::create_dir_all(&folder)?;
        // Cargo leaves them in `debug`, where the next build replaces them. Another task may be using the last ones.
        let staging = tempfile::tempdir_in(&folder)?;
        for name in NAMES {
            fs::hard_link(built("debug").join(name), staging.path().join(name))?;
            fs::rename(staging.path().join(name), folder.join(name))?;
        }
        run(&mut cargo(&["test", "--workspace", "--locked", "--no-run"]))?;
        Ok(Self { folder })
    }

    /// What points the tests at them.
    pub fn environment(&self) -> [(&'static str, PathBuf); 2] {
        [("PLANLOCK_BIN", self.folder.join("planlock")), ("PLANLOCK_TEST_KEEP_GOING", self.folder.join("keep-going"))]
    }

    pub fn like_docker(&self) -> PathBuf {
        self.folder.join("like-docker")
    }
}
