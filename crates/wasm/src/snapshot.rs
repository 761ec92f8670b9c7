//! Starts the interpreter once, and saves it as a module whose memory begins in that state.
//!
//! - Assumes: with a fixed clock and fixed entropy, the start-up repeats exactly.
//! - Does not trust: preloaded packages, so the start-up has limits too.

use super::conclusion::conclude;
use super::guest::Guest;
use super::host_state::{HostState, InstanceState};
use super::{fuel, imports, metering, pool, traps};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use wardian_base::budget::Budget;
use wardian_base::executor::block_on;
use wardian_base::{Error, ErrorKind, Result};
use wardian_data::policy::Limits;
use wardian_data::{Outcome, Policy, Request, Status, policy};
use wardian_run::{End, Job, OsState, Work};
use wardian_vfs::Packs;

use wasmtime::{Engine, Instance, Module, OptLevel, RegallocAlgorithm, Store, Val};
use wasmtime_wizer::{SnapshotVal, ValType, Wizer};

/// Compiles on threads that end with the call, so that the host process can still fork safely.
pub(super) fn on_all_cores<T: Send>(
    compile: impl FnOnce() -> wasmtime::Result<T> + Send,
) -> Result<T> {
    let threads = rayon::ThreadPoolBuilder::new().build();
    let compiled =
        threads.map_err(wasmtime::Error::from).and_then(|threads| threads.install(compile));
    compiled.map_err(Error::engine("compile the interpreter"))
}

/// Returns the snapshot as WebAssembly. It is the same on every machine, and so is fuel use.
pub(super) fn take(guest: &Guest, python: &policy::Python, packs: Arc<Packs>) -> Result<Vec<u8>> {
    let mut wizer = Wizer::new();
    wizer.init_func("wardian_start");
    let unreadable = || Error::engine("read the interpreter");
    let metered = metering::add_fuel_charges((*guest.module).as_ref()).map_err(unreadable())?;
    let (context, wasm) = wizer.instrument(&metered).map_err(unreadable())?;
    // This copy runs once, so compiling it quickly matters more than compiling it well.
    let module = on_all_cores(|| {
        let mut config = pool::config(&guest.engine, false);
        config.cranelift_opt_level(OptLevel::None);
        config.cranelift_regalloc_algorithm(RegallocAlgorithm::SinglePass);
        Module::new(&Engine::new(&config)?, &wasm)
    })?;

    let request = Request::new("").seed(0).fixed_clock(SystemTime::UNIX_EPOCH);
    let os = OsState::new(&Policy::default(), &request.options, packs);
    let packages: Vec<_> = python.packages.iter().map(ToString::to_string).collect();
    let (job, stdin) = Job::bare(request, &start_up_limits(), Work::Run);
    let job = Job {
        settings: vec![("preload", python.preload.clone().into()), ("packages", packages.into())],
        // Wizer captures its memory, so no pages count against this.
        end: End::Keep(Budget::new(0)),
        ..job
    };
    let script = job.order.work.script().expect("it is a run");
    let request = job.encode(script, None)?.map_err(Error::config)?;

    let host = HostState::new(&job, os, stdin, request);
    let deadline = host.deadline.clone();
    let mut store = host.into_store(module.engine(), guest);
    let mut snapshot = Vec::new();
    let ended = block_on(traps::supervise(deadline, async {
        let instance = start(&mut store, &module).await?;
        snapshot = wizer.snapshot(&context, &mut Started { store: &mut store, instance }).await?;
        Ok(None)
    }));
    match conclude(store, false, ended, &job)?.0 {
        outcome if outcome.ok() => Ok(snapshot),
        outcome if outcome.status == Status::Exception && !python.preload.is_empty() => {
            Err(Error::config(format!("cannot import python.preload: {}", explain(&outcome))))
        }
        outcome => {
            let traceback = outcome.error.as_ref().map_or("", |error| &error.traceback);
            let why = format!("cannot start Python: {}\n{traceback}", explain(&outcome));
            Err(Error::new(ErrorKind::Engine, why.trim_end()))
        }
    }
}

/// Preloaded packages are third-party code, so even the start-up is limited.
fn start_up_limits() -> Limits {
    let mut limits = Limits::default();
    limits.timeout = Duration::from_secs(600);
    limits.fuel = 1 << 42;
    limits.memory = 1 << 30;
    limits
}

fn explain(outcome: &Outcome) -> String {
    let error =
        outcome.error.as_ref().map_or_else(|| outcome.status.to_string(), |e| e.to_string());
    format!("{error}\n{}", outcome.stderr).trim_end().to_owned()
}

async fn start(store: &mut Store<InstanceState>, module: &Module) -> wasmtime::Result<Instance> {
    let instance = imports::linker(module.engine())?.instantiate_async(&mut *store, module).await?;
    store.data_mut().memory = instance.get_memory(&mut *store, "memory");
    let gauge = instance.get_export(&mut *store, metering::GAUGE);
    fuel::connect(&mut *store, gauge)?;
    let call = async |store: &mut Store<InstanceState>, name, arguments: &[Val]| {
        let function = instance.get_func(&mut *store, name);
        let function = function.ok_or_else(|| wasmtime::format_err!("the guest has no {name}"))?;
        function.call_async(store, arguments, &mut []).await
    };
    call(store, "_initialize", &[]).await?;
    call(store, "wardian_start", &[]).await?;
    let length = Val::I32(store.data().call.lock()?.message.len().try_into()?);
    call(store, "wardian_run", &[length]).await?;
    call(store, "wardian_seal", &[]).await?;
    Ok(instance)
}

struct Started<'a> {
    store: &'a mut Store<InstanceState>,
    instance: Instance,
}

impl wasmtime_wizer::InstanceState for Started<'_> {
    async fn global_get(&mut self, name: &str, _: ValType) -> SnapshotVal {
        let global = self.instance.get_global(&mut *self.store, name);
        match global.map(|global| global.get(&mut *self.store)) {
            Some(Val::I32(stack_pointer)) => SnapshotVal::I32(stack_pointer),
            // The only other is the gauge, which each instance gets anew.
            _ => SnapshotVal::I64(0),
        }
    }

    async fn memory_contents(&mut self, name: &str, contents: impl FnOnce(&[u8]) + Send) {
        let memory = self.instance.get_memory(&mut *self.store, name);
        contents(memory.expect("Wizer exports each memory").data(&*self.store));
    }
}
