//! git's own locks, so that no other git changes a file between undo's last look and its write.

use super::folders::Steps;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use undo::Fate;
use undo::handle::{Handle, read_plain};

const PATIENCE: Duration = Duration::from_secs(1);

/// They are released when this is dropped.
pub struct Locks(Vec<PathBuf>);

impl Locks {
    /// A step whose lock another program holds is not carried out. `owner` marks the locks, so that an undo that was
    /// killed can take its own again.
    pub fn take(steps: &mut Steps, owner: &str) -> Self {
        let (mut held, deadline) = (Vec::new(), Instant::now() + PATIENCE);
        for (path, step) in steps.iter_mut().filter(|(_, step)| step.target.is_some()) {
            // git needs no lock for a folder, and one inside a folder would keep that from going.
            let lock: PathBuf = path.with_added_extension("lock");
            if path.is_dir()
                || !path.parent().is_some_and(|folder| Handle::exact(folder).is_ok_and(|it| it.is_folder()))
            {
                continue;
            }
            match acquire(&lock, owner, deadline) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    let problem = format!("{} exists; if no git is running, remove it", lock.display());
                    (step.target, step.fate) = (None, Some(Fate::Failed(problem)));
                }
                // Where no lock can be made, as on a full disk, git can make none either.
                Err(_) => {}
                Ok(()) => held.push(lock),
            }
        }
        Self(held)
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        self.0.iter().for_each(|lock| drop(fs::remove_file(lock)));
    }
}

fn acquire(lock: &Path, owner: &str, deadline: Instant) -> io::Result<()> {
    loop {
        match File::create_new(lock) {
            Ok(mut file) => return file.write_all(owner.as_bytes()).or(Ok(())),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
            Err(_) if read_plain(lock, owner.len() + 1)?.is_some_and(|text| text == owner.as_bytes()) => return Ok(()),
            Err(error) if Instant::now() > deadline => return Err(error),
            Err(_) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}
