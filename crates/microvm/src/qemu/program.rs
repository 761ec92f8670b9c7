//! Which QEMU to run, and how.
//!
//! - Assumes: a QEMU on `PATH` is the operator's choice.
//! - Does not trust: relative folders on `PATH`.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use wardian_guest_linux::image::{self, LIBRARY_FOLDERS, LOADER};

use crate::vmm::{Accelerator, find_on_path, version_of_file};
use wardian_base::cache::Cache;
use wardian_base::notices::Notices;

#[derive(Clone, Debug)]
pub(crate) enum Qemu {
    System(PathBuf),
    /// The folder that Debian's packages were unpacked in.
    Private(PathBuf),
}

const NAME: &str = "qemu-system-x86_64";

impl Qemu {
    fn system() -> Option<Self> {
        find_on_path(NAME).map(Self::System)
    }

    /// Which one [`find`](Self::find) would give, in words.
    pub fn describe() -> &'static str {
        if Self::system().is_some() { "the system's QEMU" } else { "a private QEMU" }
    }

    /// The system's, or else a private copy, which is fetched if need be.
    pub fn find(notices: Notices<'_>) -> io::Result<Self> {
        let unpack = |out: &_| {
            notices.step("Fetching QEMU");
            image::unpack_qemu(out)
        };
        Self::system().map_or_else(
            || Cache::get_or_build_folder("wardian-1.qemu", notices, unpack).map(Self::Private),
            Ok,
        )
    }

    pub(super) fn version(&self) -> io::Result<String> {
        match self {
            Self::System(path) => version_of_file(path),
            Self::Private(folder) => version_of_file(&folder.join("usr/bin").join(NAME)),
        }
    }

    /// A private copy goes by relative paths, because QEMU's user may not enter the folders above it.
    pub(super) fn command(&self) -> Command {
        let mut command;
        match self {
            Self::System(path) => {
                command = Command::new(path);
                command.current_dir("/").env_clear();
            }
            Self::Private(folder) => {
                command = Command::new(format!("./{LOADER}"));
                command.args(["--library-path", &LIBRARY_FOLDERS.join(":")]);
                command.arg(format!("usr/bin/{NAME}"));
                command.args(["-L", "usr/share/qemu", "-L", "usr/share/seabios"]);
                command.current_dir(folder).env_clear();
                command.env("QEMU_MODULE_DIR", "usr/lib/x86_64-linux-gnu/qemu");
            }
        }
        command
    }

    pub(super) fn readable_paths(&self) -> Vec<PathBuf> {
        match self {
            Self::System(path) => {
                let prefix = path.ancestors().nth(2).filter(|prefix| prefix.parent().is_some());
                ["/usr", "/lib", "/lib64", "/etc/ld.so.cache"]
                    .map(PathBuf::from)
                    .into_iter()
                    .chain(prefix.map(PathBuf::from))
                    .collect()
            }
            Self::Private(folder) => vec![folder.clone()],
        }
    }
}

impl Accelerator {
    pub(super) fn options(self) -> &'static str {
        match self {
            // Nested virtualization and counters would only be more of KVM to attack.
            Self::Kvm => "-accel kvm -cpu host,vmx=off,svm=off,pmu=off,perfctr-core=off",
            // The default CPU lacks instructions that OpenBLAS and many wheels use. Five levels of
            // page tables would only be slower.
            Self::Emulation => "-accel tcg,tb-size=128 -cpu max,la57=off",
        }
    }
}

/// The rate of the host's time-stamp counter, rounded so that it repeats from run to run.
pub(super) fn clock_khz() -> u64 {
    static RATE: LazyLock<u64> = LazyLock::new(|| {
        // Of several readings, the one that was interrupted least.
        let read = || {
            let readings = (0..5).map(|_| (ticks(), Instant::now(), ticks()));
            readings
                .min_by_key(|(before, _, after)| after.wrapping_sub(*before))
                .expect("there are five")
        };
        let (first, started, _) = read();
        std::thread::sleep(Duration::from_millis(10));
        let (last, ended, _) = read();
        let megahertz = last.wrapping_sub(first) as f64 / (ended - started).as_secs_f64() / 1e6;
        (megahertz / 2.0).round() as u64 * 2000
    });
    *RATE
}

fn ticks() -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Every x86-64 CPU has this instruction, and it touches no memory.
    return unsafe { std::arch::x86_64::_rdtsc() };
    #[cfg(not(target_arch = "x86_64"))]
    0
}
