//! System V shared memory, semaphores and queues: a step may use those that it made.

use super::call::Call;
use super::{Outcome, Witness};
use crate::sys::{self, IpcKind, Reply};
use nix::errno::Errno;
use policy::attempt::Operation;

impl Witness {
    pub(super) fn ipc_call(&mut self, call: &Call, name: &str) -> Option<Outcome> {
        Some(match name {
            "shmget" => self.ipc_get(call, IpcKind::Memory, call.arg(1), call.int(2)),
            "semget" => self.ipc_get(call, IpcKind::Semaphores, call.arg(1), call.int(2)),
            "msgget" => self.ipc_get(call, IpcKind::Queue, 0, call.int(1)),
            "shmat" | "shmctl" => self.ipc_use(call, IpcKind::Memory, "shm"),
            "semop" | "semtimedop" | "semctl" => self.ipc_use(call, IpcKind::Semaphores, "sem"),
            "msgsnd" | "msgrcv" | "msgctl" => self.ipc_use(call, IpcKind::Queue, "msg"),
            _ => return None,
        })
    }

    fn ipc_get(&mut self, call: &Call, kind: IpcKind, size: u64, flags: i32) -> Outcome {
        let key = call.int(0);
        if key == libc::IPC_PRIVATE || flags & libc::IPC_CREAT != 0 {
            match sys::ipc_get(kind, key, size, flags | libc::IPC_EXCL) {
                Err(Errno::EEXIST) if flags & libc::IPC_EXCL == 0 => {}
                made => {
                    self.ipc.insert((kind, made?));
                    return made.map(|id| Reply::Value(id.into()));
                }
            }
        }
        // An id is only a name. Using it is judged.
        sys::ipc_get(kind, key, size, flags & !libc::IPC_CREAT).map(|id| Reply::Value(id.into()))
    }

    fn ipc_use(&self, call: &Call, kind: IpcKind, table: &str) -> Outcome {
        let id = call.int(0);
        if self.ipc.contains(&(kind, id)) {
            return Ok(Reply::Continue);
        }
        let rows =
            crate::process::if_alive(crate::process::read(format!("/proc/sysvipc/{table}")))?.unwrap_or_default();
        if !rows.lines().any(|row| row.split_whitespace().nth(1) == Some(&id.to_string())) {
            return Err(Errno::EINVAL);
        }
        self.forbid(call, Operation::Write, format!("System V {table} {id}"), "belongs to another program")
    }
}
