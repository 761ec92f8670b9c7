//! Boots once, and makes copy-on-write clones of the result.
//!
//! - Assumes: only this user and root can write to the cache.
//! - Does not trust: that an entry is whole, and that a clone leaves the template's RAM alone.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::Duration;

use rustix::fs::{SealFlags, SeekFrom, fcntl_add_seals};

use super::program::Program;
use super::{Machine, TIMEOUT, memory_file, program};
use crate::vmm::{Accelerator, Hardware, Template, Vm, Vmm, WarmUp};
use wardian_base::cache::Cache;
use wardian_base::hash::sha256_hex;
use wardian_base::notices::Notices;
use wardian_base::{Error, Result};

/// A machine where KVM works boots in well under a second.
const KVM_TIMEOUT: Duration = Duration::from_secs(10);
const CHUNK: usize = 16 << 10;
const END: u64 = u64::MAX;

struct QemuTemplate {
    machine: Machine,
    /// Sealed. QEMU opens it for writing even for a private view, and one clone must not be able
    /// to change the later ones.
    ram: File,
    state: Vec<u8>,
}

impl Vmm for Program {
    fn template(
        &self,
        hardware: &Hardware,
        warm_up: WarmUp<'_>,
        notices: Notices<'_>,
    ) -> Result<Box<dyn Template>> {
        let machine = Machine { program: self.clone(), hardware: hardware.clone() };
        let failed = || Error::io("start the microVM");
        let name = format!("wardian-{}.vm", &machine.cache_key().map_err(failed())?[..32]);
        let build = || {
            notices.step("Booting the VM");
            machine.boot_and_save(warm_up).map_err(failed())
        };
        let load = |file| machine.load(BufReader::new(file)).ok();
        let from_memory = |saved: Vec<u8>| machine.load(&saved[..]).map_err(failed());
        Ok(Box::new(Cache::get_or_build(&name, notices, load, build, from_memory)?))
    }
}

impl Template for QemuTemplate {
    fn restore(&self) -> io::Result<Box<dyn Vm>> {
        let mut vm = self.machine.start(&self.ram, false)?;
        let restored =
            vm.monitor.load_state(&self.state).and_then(|()| vm.monitor.execute("cont", None));
        restored.map_err(|error| vm.explain(error))?;
        Ok(Box::new(vm))
    }
}

impl Machine {
    fn cache_key(&self) -> io::Result<String> {
        let Hardware { image, ram_mib, .. } = &self.hardware;
        let root = image.join("root.erofs").metadata()?;
        let guest = [
            wardian_guest_linux::AGENT,
            wardian_guest_linux::PYTHON_RUNNER.as_bytes(),
            wardian_guest_python::VALUES_SOURCE.as_bytes(),
        ];
        // A KVM snapshot holds the state of the host's own model of CPU.
        let processor = std::fs::read_to_string("/proc/cpuinfo")?;
        let flags = processor.lines().find(|line| line.starts_with("flags"));
        let host = (
            self.program.identity()?,
            self.hardware.accelerator.options(),
            flags,
            program::clock_khz(),
            env!("CARGO_PKG_VERSION"),
        );
        Ok(sha256_hex(format!(
            "{:?}",
            (
                &self.program,
                image,
                ram_mib,
                root.len(),
                root.mtime(),
                root.mtime_nsec(),
                guest.map(sha256_hex),
                host
            )
        )))
    }

    fn empty_ram(&self) -> io::Result<File> {
        memory_file(&[]).and_then(|ram| ram.set_len(self.hardware.ram_mib << 20).map(|()| ram))
    }

    /// Gives the state's length and the state, then each chunk of RAM that is not zero after its
    /// offset, then [`END`].
    fn boot_and_save(&self, warm_up: WarmUp<'_>) -> io::Result<Vec<u8>> {
        let ram = self.empty_ram()?;
        let mut vm = self.start(&ram, true)?;
        let timeout =
            if self.hardware.accelerator == Accelerator::Kvm { KVM_TIMEOUT } else { TIMEOUT };
        let saved = warm_up(&vm.agent, timeout)
            .and_then(|()| vm.monitor.execute("stop", None))
            .and_then(|_| vm.monitor.save_state());
        let state = saved.map_err(|error| vm.explain(error))?;
        drop(vm);

        let mut saved = [&(state.len() as u64).to_le_bytes()[..], &state].concat();
        let (mut chunk, mut next) = (vec![0; CHUNK], 0);
        while let Ok(data) = rustix::fs::seek(&ram, SeekFrom::Data(next)) {
            let offset = data - data % CHUNK as u64;
            ram.read_exact_at(&mut chunk, offset)?;
            if chunk.iter().any(|byte| *byte != 0) {
                saved.extend(offset.to_le_bytes());
                saved.extend(&chunk);
            }
            next = offset + CHUNK as u64;
        }
        saved.extend(END.to_le_bytes());
        Ok(saved)
    }

    fn load(&self, mut saved: impl Read) -> io::Result<QemuTemplate> {
        let number = |from: &mut dyn Read| {
            let mut bytes = [0; 8];
            from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
        };
        let (ram, mut state, mut chunk) = (self.empty_ram()?, Vec::new(), vec![0; CHUNK]);
        let length = number(&mut saved)?;
        (&mut saved).take(length).read_to_end(&mut state)?;
        while let Some(offset) = Some(number(&mut saved)?).filter(|offset| *offset != END) {
            saved.read_exact(&mut chunk)?;
            ram.write_all_at(&chunk, offset)?;
        }
        fcntl_add_seals(
            &ram,
            SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL,
        )?;
        Ok(QemuTemplate { machine: self.clone(), ram, state })
    }
}
