//! Builds the microVM's image, and a private QEMU, from Debian's packages.
//!
//! An image is a folder with `vmlinux`, `modules/`, `vsock/`, `root.erofs`, `packages.txt` (the
//! resolved versions) and `python-modules.txt` (what its Python has beyond the standard library).

mod apt;
mod kernel;
mod python;
mod root;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use apt::Apt;
pub use kernel::{Channel, initramfs};

/// Change this with what the recipe produces.
pub const RECIPE_VERSION: u32 = 4;
/// Starts the programs of unpacked packages, whatever libc the machine has.
pub const LOADER: &str = "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2";
/// Where their libraries are.
pub const LIBRARY_FOLDERS: [&str; 2] = ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu"];

/// The kernel, QEMU and the tool that packs an image come from this release, whichever the image has.
const SYSTEM_SUITE: &str = "bookworm";

/// What goes into an image.
pub struct Contents<'a> {
    /// The code name of a release of Debian.
    pub suite: &'a str,
    /// Their dependencies come too.
    pub packages: &'a [&'a str],
    /// They are only unpacked and compiled.
    pub wheels: &'a [PathBuf],
}

/// Fails with advice if this machine cannot build an image.
pub fn check_buildable() -> io::Result<()> {
    apt::Mirrors::of_this_machine().map(drop)
}

/// Fills `out`, which is empty.
pub fn build(contents: &Contents<'_>, out: &Path, progress: &dyn Fn(&str)) -> io::Result<()> {
    let scratch = tempfile::tempdir_in(out)?;
    progress("Fetching the VM's packages");
    let system = Apt::update(SYSTEM_SUITE, scratch.path())?;
    let other =
        (contents.suite != SYSTEM_SUITE).then(|| Apt::update(contents.suite, scratch.path()));
    let other = other.transpose()?;
    let apt = other.as_ref().unwrap_or(&system);
    let mut pins = apt.resolve(contents.packages)?;
    let root = apt.unpack(&pins, &scratch.path().join("root"))?;
    pins.push(kernel::extract(&system, scratch.path(), out)?);
    fs::write(out.join("packages.txt"), pins.join("\n") + "\n")?;

    progress("Building the VM's image");
    root::finish(&root)?;
    python::finish(&root, contents.wheels)?;
    fs::write(out.join("python-modules.txt"), python::modules(&root).join("\n"))?;
    let tools = system.unpack(&system.resolve(["erofs-utils"])?, &scratch.path().join("tools"))?;
    let image = out.join("root.erofs");
    apt::run(
        unpacked_program(&tools, "usr/bin/mkfs.erofs")
            .args(["--quiet", "--all-root"])
            .arg(&image)
            .arg(root),
    )?;
    // QEMU runs as another user, and opens it again through its descriptor.
    fs::set_permissions(image, fs::Permissions::from_mode(0o644))
}

/// Fills `out` with QEMU and its libraries.
pub fn unpack_qemu(out: &Path) -> io::Result<()> {
    let apt = Apt::update(SYSTEM_SUITE, out)?;
    let pins = apt.resolve(["qemu-system-x86"])?;
    apt.unpack(&pins, out)?;
    fs::write(out.join("packages.txt"), pins.join("\n") + "\n")
}

fn unpacked_program(root: &Path, program: &str) -> Command {
    let libraries = LIBRARY_FOLDERS.map(|folder| root.join(folder).display().to_string());
    let mut command = Command::new(root.join(LOADER));
    command.env_clear().args(["--library-path", &libraries.join(":")]).arg(root.join(program));
    command
}
