//! The kernel, its modules, and the initramfs.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::apt::Apt;
use super::root::names_in;

/// In the order in which they must load.
const MODULES: [&str; 7] = [
    "drivers/virtio/virtio_ring",
    "drivers/virtio/virtio",
    "drivers/virtio/virtio_mmio",
    "drivers/char/virtio_console",
    "drivers/block/virtio_blk",
    "lib/libcrc32c",
    "fs/erofs/erofs",
];

const VSOCK_MODULES: [&str; 3] = [
    "net/vmw_vsock/vsock",
    "net/vmw_vsock/vmw_vsock_virtio_transport_common",
    "net/vmw_vsock/vmw_vsock_virtio_transport",
];

/// How the host reaches the agent.
#[derive(Clone, Copy, PartialEq)]
pub enum Channel {
    /// A virtio console.
    SerialPort,
    /// It needs further modules.
    Vsock,
}

/// Returns the kernel package's name and version.
pub(super) fn extract(apt: &Apt, scratch: &Path, out: &Path) -> io::Result<String> {
    let is_kernel = |pin: &String| {
        pin.strip_prefix("linux-image-").is_some_and(|rest| rest.starts_with(char::is_numeric))
    };
    let pin = apt.resolve(["linux-image-cloud-amd64"])?.into_iter().find(is_kernel);
    let pin = pin.ok_or_else(|| io::Error::other("the mirror has no cloud kernel"))?;
    let files = apt.unpack(std::slice::from_ref(&pin), &scratch.join("kernel"))?;
    let release = names_in(&files.join("lib/modules")).pop().unwrap_or_default();

    let vmlinux = decompress(&fs::read(files.join(format!("boot/vmlinuz-{release}")))?);
    fs::write(
        out.join("vmlinux"),
        vmlinux.ok_or_else(|| io::Error::other("the kernel is not compressed with LZ4"))?,
    )?;
    for (folder, modules) in [("modules", &MODULES[..]), ("vsock", &VSOCK_MODULES)] {
        fs::create_dir(out.join(folder))?;
        for (place, module) in modules.iter().enumerate() {
            fs::copy(
                files.join(format!("lib/modules/{release}/kernel/{module}.ko")),
                out.join(format!("{folder}/{place}.ko")),
            )?;
        }
    }
    Ok(pin)
}

/// Takes the kernel out of a bzImage, which saves the guest from decompressing it at each boot.
fn decompress(image: &[u8]) -> Option<Vec<u8>> {
    const LEGACY_LZ4: [u8; 4] = [0x02, 0x21, 0x4c, 0x18];
    const BLOCK_BYTES: usize = 8 << 20;
    let number = |bytes: &[u8]| Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize);
    // The offsets are those of Linux's x86 boot protocol.
    let start = (usize::from(*image.get(0x1f1)?) + 1) * 512 + number(image.get(0x248..)?)?;
    let mut blocks =
        image.get(start..start + number(image.get(0x24c..)?)?)?.strip_prefix(&LEGACY_LZ4)?;
    let mut kernel = Vec::new();
    // The last four bytes are the whole size.
    while blocks.len() > 4 {
        let (block, rest) = blocks[4..].split_at_checked(number(blocks)?)?;
        kernel.extend(lz4_flex::block::decompress(block, BLOCK_BYTES).ok()?);
        blocks = rest;
    }
    Some(kernel)
}

/// The agent, the image's modules, and `helpers` for `/run`, as a cpio archive. It is made at each
/// boot, so an image works with any version of Wardian.
pub fn initramfs(image: &Path, channel: Channel, helpers: &[(&str, &str)]) -> io::Result<Vec<u8>> {
    let mut archive = Vec::new();
    let mut add = |name: &str, mode: usize, content: &[u8]| {
        archive.write_all(b"070701")?;
        for field in [0, mode, 0, 0, 1, 0, content.len(), 0, 0, 0, 0, name.len() + 1, 0] {
            write!(archive, "{field:08x}")?;
        }
        for part in [&[name.as_bytes(), b"\0"].concat(), content] {
            archive.write_all(part)?;
            archive.resize(archive.len().next_multiple_of(4), 0);
        }
        io::Result::Ok(())
    };
    let folder = 0o040_755;
    let file = 0o100_755;
    add("init", file, crate::AGENT)?;
    add("modules", folder, &[])?;
    for name in names_in(&image.join("modules")) {
        add(&format!("modules/{name}"), file, &fs::read(image.join("modules").join(&name))?)?;
    }
    if channel == Channel::Vsock {
        let names = names_in(&image.join("vsock"));
        if names.is_empty() {
            return Err(io::Error::other("the image has no modules for vsock; build it again"));
        }
        for name in names {
            add(
                &format!("modules/vsock-{name}"),
                file,
                &fs::read(image.join("vsock").join(&name))?,
            )?;
        }
    }
    add("helpers", folder, &[])?;
    for (name, content) in helpers {
        add(&format!("helpers/{name}"), file, content.as_bytes())?;
    }
    add("TRAILER!!!", 0, &[])?;
    Ok(archive)
}
