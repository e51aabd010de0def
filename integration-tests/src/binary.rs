//! The binary under test.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is in the repository")
}

/// `PLANLOCK_BIN`, or a fresh debug build, copied to where an unprivileged user can run it.
pub fn planlock() -> &'static Path {
    static COPY: OnceLock<PathBuf> = OnceLock::new();
    COPY.get_or_init(|| {
        let built = std::env::var_os("PLANLOCK_BIN").map_or_else(build, PathBuf::from);
        let about = built.metadata().expect("the planlock binary exists");
        let folder = std::env::temp_dir().join(format!(
            "planlock-under-test-{}-{}.{}",
            about.ino(),
            about.mtime(),
            about.mtime_nsec()
        ));
        let copy = folder.join("planlock");
        if !copy.exists() {
            fs::create_dir_all(&folder)
                .and_then(|()| fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)))
                .expect("a temporary folder can be made");
            // By another process: a descriptor open for writing here would be inherited by other tests' children.
            let staged = folder.join(std::process::id().to_string());
            assert!(Command::new("install").args([&built, &staged]).status().is_ok_and(|status| status.success()));
            fs::rename(&staged, &copy).expect("the copy can be renamed");
        }
        copy
    })
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo
        .args(["build", "--workspace", "--bin", "planlock", "--message-format=json"])
        .current_dir(repository())
        .output()
        .expect("cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>().flatten();
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .last()
        .expect("cargo names the binary")
}
