//! Builds the microVM's image, and a private QEMU, from Debian's packages.
//!
//! An image is a folder with `vmlinux`, `modules/`, `root.erofs`, `packages.txt` (the resolved
//! versions) and `python-modules.txt` (what its Python has beyond the standard library).

mod apt;
mod kernel;
mod root;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use apt::Apt;
pub use kernel::initramfs;

/// Change this with what the recipe produces.
pub const RECIPE_VERSION: u32 = 1;
/// Starts the programs of unpacked packages, whatever libc the machine has.
pub const LOADER: &str = "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2";
/// Where their libraries are.
pub const LIBRARY_FOLDERS: [&str; 2] = ["lib/x86_64-linux-gnu", "usr/lib/x86_64-linux-gnu"];

const BASE_PACKAGES: &str =
    "bash coreutils dash diffutils findutils gawk grep gzip jq python3 sed tar";

/// Fails with advice if this machine cannot build an image.
pub fn check_buildable() -> io::Result<()> {
    apt::Mirrors::of_this_machine().map(drop)
}

/// Fills `out`, which is empty.
pub fn build(packages: &[String], out: &Path, progress: &dyn Fn(&str)) -> io::Result<()> {
    let scratch = tempfile::tempdir_in(out)?;
    progress("Fetching the VM's packages");
    let apt = Apt::update(scratch.path())?;
    let mut pins =
        apt.resolve(BASE_PACKAGES.split(' ').chain(packages.iter().map(String::as_str)))?;
    let root = apt.unpack(&pins, &scratch.path().join("root"))?;
    pins.push(kernel::extract(&apt, scratch.path(), out)?);
    fs::write(out.join("packages.txt"), pins.join("\n") + "\n")?;

    progress("Building the VM's image");
    root::finish(&root)?;
    fs::write(out.join("python-modules.txt"), root::python_modules(&root).join("\n"))?;
    let tools = apt.unpack(&apt.resolve(["erofs-utils"])?, &scratch.path().join("tools"))?;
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
    let apt = Apt::update(out)?;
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
