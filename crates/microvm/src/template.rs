//! Boots once, keeps the result in the cache, and makes copy-on-write clones of it.
//!
//! - Assumes: only this user and root can write to the cache.
//! - Does not trust: that an entry is whole, and that a clone leaves the template's RAM alone.

use std::io::{self, BufReader, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rustix::fs::{SealFlags, SeekFrom, fcntl_add_seals};

use super::vmm::{Hardware, Saved, Vm, Vmm, WarmUp, version_of_file};
use wardian_base::cache::Cache;
use wardian_base::hash::sha256_hex;
use wardian_base::notices::Notices;
use wardian_base::{Error, Result};

const CHUNK: usize = 16 << 10;
const END: u64 = u64::MAX;

pub(super) struct Template {
    vmm: Arc<dyn Vmm>,
    pub hardware: Hardware,
    /// Its RAM is sealed, so that one clone cannot change the later ones.
    saved: Saved,
}

impl Template {
    /// Boots a machine, warms it up and saves it, unless that is cached.
    pub fn get(
        vmm: Arc<dyn Vmm>,
        hardware: Hardware,
        warm_up: WarmUp<'_>,
        notices: Notices<'_>,
    ) -> Result<Self> {
        let failed = || Error::io("start the microVM");
        let name = format!("wardian-{}.vm", &cache_key(&*vmm, &hardware).map_err(failed())?[..32]);
        let build = || {
            notices.step("Booting the VM");
            vmm.boot_and_save(&hardware, warm_up).and_then(encode).map_err(failed())
        };
        let load = |file| decode(BufReader::new(file), &hardware).ok();
        let from_memory = |bytes: Vec<u8>| decode(&bytes[..], &hardware).map_err(failed());
        let saved = Cache::get_or_build(&name, notices, load, build, from_memory)?;
        Ok(Self { vmm, hardware, saved })
    }

    pub fn restore(&self) -> io::Result<Box<dyn Vm>> {
        self.vmm.restore(&self.hardware, &self.saved)
    }
}

fn cache_key(vmm: &dyn Vmm, hardware: &Hardware) -> io::Result<String> {
    let guest = [
        wardian_guest_linux::AGENT,
        wardian_guest_linux::PYTHON_RUNNER.as_bytes(),
        wardian_guest_python::VALUES_SOURCE.as_bytes(),
    ];
    // A KVM snapshot holds the state of the host's own model of CPU.
    let processor = std::fs::read_to_string("/proc/cpuinfo")?;
    let flags = processor.lines().find(|line| line.starts_with("flags"));
    let image = version_of_file(&hardware.image.join("root.erofs"))?;
    let host = (vmm.identity(hardware)?, flags, env!("CARGO_PKG_VERSION"));
    Ok(sha256_hex(format!("{:?}", (image, hardware.ram_mib, guest.map(sha256_hex), host))))
}

/// The state's length and the state, then each chunk of RAM that is not zero after its offset,
/// then [`END`].
fn encode(Saved { state, ram }: Saved) -> io::Result<Vec<u8>> {
    let mut bytes = [&(state.len() as u64).to_le_bytes()[..], &state].concat();
    let zeros = vec![0; CHUNK];
    let mut chunk = zeros.clone();
    let mut next = 0;
    while let Ok(data) = rustix::fs::seek(&ram, SeekFrom::Data(next)) {
        let offset = data - data % CHUNK as u64;
        ram.read_exact_at(&mut chunk, offset)?;
        if chunk != zeros {
            bytes.extend(offset.to_le_bytes());
            bytes.extend(&chunk);
        }
        next = offset + CHUNK as u64;
    }
    bytes.extend(END.to_le_bytes());
    Ok(bytes)
}

fn decode(mut from: impl Read, hardware: &Hardware) -> io::Result<Saved> {
    let number = |from: &mut dyn Read| {
        let mut bytes = [0; 8];
        from.read_exact(&mut bytes).map(|()| u64::from_le_bytes(bytes))
    };
    let length = number(&mut from)?;
    let mut state = Vec::new();
    (&mut from).take(length).read_to_end(&mut state)?;
    let ram = hardware.empty_ram()?;
    let mut chunk = vec![0; CHUNK];
    while let offset = number(&mut from)?
        && offset != END
    {
        from.read_exact(&mut chunk)?;
        ram.write_all_at(&chunk, offset)?;
    }
    let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK | SealFlags::SEAL;
    fcntl_add_seals(&ram, seals)?;
    Ok(Saved { state, ram })
}
