//! `bind` and `listen`.

use super::diagnostics::listener_at;
use super::peer::as_dialled;
use super::table::{Held, SocketTable};
use crate::call::{Address, Call, PathArg, abstract_name};
use crate::enforcer::Enforcer;
use crate::files::{Files, Name};
use crate::process;
use crate::reply::{CallResult, SUCCESS};
use nix::errno::Errno;
use nix::sys::stat::{fchmod, fstat};
use policy::attempt::Operation;
use policy::network::traffic;
use socket2::{Domain, SockAddr};
use undo::handle::{Handle, errno, pinned_path};

pub fn bind(table: &SocketTable, files: &mut Files, call: &Call, fd: i32, address: Address) -> CallResult {
    let (inode, held) = table.find(call, fd)?;
    let held = held.ok_or(Errno::EINVAL)?;
    let raw = match address {
        Address::Path(shown, path) if held.is_unix() => {
            let file = bind_file(files, &Name::new(call, PathArg::from_cwd(path)), &held)?;
            let mut table = table.lock();
            table.files.insert(file.identity(), (inode, file));
            table.aliases.entry(inode).or_default().local = Some(shown);
            return SUCCESS;
        }
        Address::Path(..) => return Err(Errno::EAFNOSUPPORT),
        Address::Internet(address) => address.into(),
        Address::Abstract(raw, _) | Address::Other(raw) => raw,
    };
    match held.socket().bind(&raw).map_err(errno) {
        // Our copy may be all that keeps a closed socket on that port.
        Err(Errno::EADDRINUSE) => {
            table.sweep()?;
            table.sweep()?;
            held.socket().bind(&raw).map_err(errno)?;
        }
        result => result?,
    }
    let mut table = table.lock();
    if let Some(name) = held.socket().local_addr().map_err(errno)?.as_abstract_namespace() {
        table.abstract_names.insert(abstract_name(name), inode);
    }
    if i32::from(raw.family()) == libc::AF_NETLINK {
        table.held.remove(&inode);
    }
    SUCCESS
}

fn bind_file(files: &mut Files, name: &Name<'_>, held: &Held) -> nix::Result<Handle> {
    let in_use = |errno: Errno| if errno == Errno::EEXIST { Errno::EADDRINUSE } else { errno };
    let place = files.locator.locate_new(Operation::Create, name).map_err(in_use)?;
    files.permits.write(name.call, files.permits.change(Operation::Create, &place))?;
    let (folder, last) = place.entry.as_ref().ok_or(Errno::EADDRINUSE)?;
    // Through the pinned folder, so that no link swapped in can move the socket elsewhere.
    let pinned = SockAddr::unix(pinned_path(folder).join(last)).map_err(|_| Errno::ENAMETOOLONG)?;
    // The file gets the socket's own mode, less the umask.
    let make = |mode| fchmod(held.socket(), mode).and_then(|()| held.socket().bind(&pinned).map_err(errno));
    files.umasks.create(name.call, &place.path, fstat(held.socket())?.st_mode & 0o777, make, |()| place.pin_new())?;
    place.pin_new()
}

pub fn listen(table: &SocketTable, enforcer: &Enforcer, call: &Call, fd: i32, backlog: i32) -> CallResult {
    let (inode, socket) = match table.find(call, fd)? {
        (inode, Some(Held::Real(socket))) => (inode, socket),
        (_, Some(Held::Datagram(_))) => return Err(Errno::EOPNOTSUPP),
        (inode, None) => return if table.lock().listeners.contains(&inode) { SUCCESS } else { Err(Errno::EINVAL) },
    };
    if let Some(local) = socket.local_addr().map_err(errno)?.as_socket() {
        enforcer.enforce(call, traffic::listen(local))?;
        // SO_REUSEPORT would share another program's port.
        let is_taken = listener_at(as_dialled(local))?.is_some_and(|other| !table.lock().listeners.contains(&other));
        if is_taken && socket.reuse_port().map_err(errno)? {
            return Err(Errno::EADDRINUSE);
        }
        // With SO_BINDTODEVICE a wildcard stays a wildcard to the program, but only loopback reaches it.
        if local.ip().to_canonical().is_unspecified() && socket.device().map_err(errno)?.as_deref() != Some(b"lo") {
            socket.bind_device(Some(b"lo")).map_err(errno)?;
        }
    }
    socket.listen(backlog).map_err(errno)?;
    let mut table = table.lock();
    if socket.domain().map_err(errno)? == Domain::UNIX {
        let path = table.aliases.get(&inode).and_then(|alias| alias.local.clone());
        table.ends.listened(inode, process::status(call.thread())?.tgid, path);
    }
    table.listeners.insert(inode);
    table.held.remove(&inode);
    SUCCESS
}
