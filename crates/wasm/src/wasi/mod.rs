//! The WASI calls that the guest needs, and a few in their style that WASI lacks.
//! `guest-python/shim/absent.c` answers some others inside the guest.
//!
//! - Assumes: each call that returns is linked by `link!`, which checks the deadline.
//! - Does not trust: every argument.

mod children;
mod descriptors;
mod links;
mod locks;
mod memory;
mod paths;
mod processes;
mod programs;
mod replay;
mod streams;
mod system;
mod table;

pub(crate) use children::Beginning;
pub use memory::GuestMemory;
use tokio::sync::MutexGuard;
use wasmtime::{Caller, Linker};

use super::fuel;
use super::host_state::{Failed, Handled, HostState, InstanceState, SharedState};
use wardian_base::executor::yield_now;
use wardian_run::Stop;
use wardian_vfs::Errno;

const WASI: &str = "wasi_snapshot_preview1";
pub(super) const OURS: &str = "wardian";

/// What every call works with.
pub struct Syscall<'a> {
    pub memory: GuestMemory<'a>,
    pub host: &'a mut HostState,
    pub call: &'a SharedState,
    pub fuel_left: u64,
}

/// A process that is in the host. No other runs meanwhile.
pub struct Entered<'a> {
    memory: &'a mut [u8],
    host: MutexGuard<'a, HostState>,
    call: &'a SharedState,
    fuel_left: u64,
}

impl<'a> Entered<'a> {
    pub fn new(caller: &'a mut Caller<'_, InstanceState>) -> Result<Self, Stop> {
        let memory = caller.data().memory;
        let memory =
            memory.ok_or_else(|| Stop::Misbehaved("it called the host too early".into()))?;
        let fuel_left = fuel::left(&mut *caller);
        let (memory, state) = memory.data_and_store_mut(caller);
        let mut host = state.call.lock()?;
        host.close_print_buffer(memory)?;
        Ok(Self { memory, host, call: &state.call, fuel_left })
    }

    pub fn syscall(&mut self) -> Syscall<'_> {
        let memory = GuestMemory::new(self.memory);
        Syscall { memory, host: &mut self.host, call: self.call, fuel_left: self.fuel_left }
    }

    /// Hands over to the scheduler, if the call has left it something to do.
    pub async fn leave(self) {
        let must_pause = self.host.processes.needs_scheduler;
        drop(self.host);
        if must_pause {
            yield_now().await;
        }
    }
}

/// Every call goes through here, so none can skip the deadline or the journal.
macro_rules! link {
    ($linker:ident, $module:ident, $($name:ident($($argument:ident: $type:ty),*) $(.$suffix:tt)?;)*) => {$(
        $linker.func_wrap_async(
            $module,
            stringify!($name),
            |mut caller: Caller<'_, InstanceState>, ($($argument,)*): ($($type,)*)| Box::new(async move {
                let mut entered = Entered::new(&mut caller)?;
                let mut call = entered.syscall();
                call.host.deadline.checkpoint().await?;
                let arguments = [$($argument as u64),*];
                if let Some(errno) = call.replayed(stringify!($name), &arguments, None)? {
                    return Ok(errno);
                }
                let errno = loop {
                    match call.$name($($argument),*)$(.$suffix)? {
                        Ok(()) => break call.record(0),
                        Err(Failed::Errno(Errno::Unlisted)) => call.list_programs().await?,
                        Err(Failed::Errno(errno)) => break call.record(errno as u32),
                        Err(Failed::Stop(stop)) => return Err(wasmtime::Error::from(stop)),
                    }
                };
                entered.leave().await;
                Ok(errno)
            }),
        )?;
    )*};
}

pub fn add_to(linker: &mut Linker<InstanceState>) -> wasmtime::Result<()> {
    link! { linker, WASI,
        clock_res_get(clock: u32, out: u32);
        clock_time_get(clock: u32, precision: u64, out: u32);
        poll_oneoff(subscriptions: u32, events: u32, count: u32, out: u32).await;
        random_get(at: u32, length: u32).await;

        fd_read(fd: u32, buffers: u32, count: u32, out: u32).await;
        fd_pread(fd: u32, buffers: u32, count: u32, offset: u64, out: u32).await;
        fd_write(fd: u32, buffers: u32, count: u32, out: u32).await;
        fd_pwrite(fd: u32, buffers: u32, count: u32, offset: u64, out: u32).await;

        fd_close(fd: u32);
        fd_fdstat_get(fd: u32, out: u32);
        fd_fdstat_set_flags(fd: u32, flags: u32);
        fd_filestat_get(fd: u32, out: u32);
        fd_filestat_set_size(fd: u32, size: u64);
        fd_filestat_set_times(fd: u32, accessed: u64, modified: u64, which: u32);
        fd_readdir(fd: u32, at: u32, length: u32, cookie: u64, out: u32);
        fd_seek(fd: u32, distance: i64, whence: u32, out: u32);
        fd_tell(fd: u32, out: u32);

        path_create_directory(fd: u32, at: u32, length: u32);
        path_filestat_get(fd: u32, lookup: u32, at: u32, length: u32, out: u32);
        path_filestat_set_times(fd: u32, lookup: u32, at: u32, length: u32, accessed: u64, modified: u64, which: u32);
        path_link(fd: u32, lookup: u32, at: u32, length: u32, to_fd: u32, to_at: u32, to_length: u32);
        path_open(fd: u32, lookup: u32, at: u32, length: u32, how: u32, rights: u64, inherited: u64, flags: u32, out: u32);
        path_readlink(fd: u32, at: u32, length: u32, buffer: u32, room: u32, out: u32);
        path_remove_directory(fd: u32, at: u32, length: u32);
        path_rename(fd: u32, at: u32, length: u32, to_fd: u32, to_at: u32, to_length: u32);
        path_symlink(target_at: u32, target_length: u32, fd: u32, at: u32, length: u32);
        path_unlink_file(fd: u32, at: u32, length: u32);
    }
    link! { linker, OURS,
        fd_duplicate(fd: u32, lowest: u32, out: u32);
        fd_duplicate_to(fd: u32, copy: u32);
        fd_grow_pipe(fd: u32);
        fd_count(fd: u32, change: i32, most: u32, out: u32);
        fd_lock(fd: u32, kind: u32);
        fd_lock_range(fd: u32, kind: u32, start: u64, length: u64);
        fd_lock_in_the_way(fd: u32, kind: u32, start: u64, length: u64, out: u32);
        fd_meet(fd: u32);
        fd_pass(from: u32, fd: u32, to: u32, how: u32, out: u32);
        fd_pipe(out: u32);
        fd_set_mode(fd: u32, mode: u32);
        path_create_pipe(fd: u32, at: u32, length: u32);
        path_enter(fd: u32, at: u32, length: u32);
        path_of_directory(buffer: u32, room: u32, out: u32);
        path_set_mode(fd: u32, lookup: u32, at: u32, length: u32, mode: u32);
        set_own_limits(descriptors: u32, file_bytes: u64);

        process_fork(stack: u32, out: u32).await;
        process_spawn(at: u32, length: u32, pairs: u32, count: u32, out: u32).await;
        process_replace(at: u32, length: u32, pairs: u32, count: u32).await;
        process_reap(which: i32, wants_stopped: u32, out: u32);
        process_signal(which: i32, signal: u32);
        process_ids(pid: u32, out: u32);
        process_set_group(pid: u32, group: u32);
        process_alarm(after: u64, interval: u64, out: u32);
        shell_keep(at: u32, length: u32);
        signals_declare(caught: u64, ignored: u64);
        signals_take(out: u32);
        await_news(nanoseconds: u64);
    }
    linker.func_wrap(WASI, "proc_exit", |code: i32| -> wasmtime::Result<()> {
        Err(Stop::Exit(code).into())
    })?;
    Ok(())
}
