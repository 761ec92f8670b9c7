//! Whether KVM is worth trying, and how a monitor that is no longer root can still open it.
//!
//! - Assumes: monitors know the device only by its usual path.
//! - Takes no untrusted input.

use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{AtFlags, FileType, Mode, chmodat, mknodat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_string, fsmount,
    fsopen,
};

pub(super) const DEVICE: &str = "/dev/kvm";
pub(super) const OTHER_DEVICES: [&str; 2] = ["/dev/null", "/dev/urandom"];
const FOR_OTHERS: u32 = 0o006;
const FOR_ITS_GROUP: u32 = 0o060;

/// The error says why it is not. Some hosts have the device and still hang.
pub(super) fn check() -> Result<(), String> {
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    if !processor.split_whitespace().any(|flag| flag == "svm" || flag == "vmx") {
        return Err("the CPU offers no virtualization".into());
    }
    let Err(cause) = File::options().read(true).write(true).open(DEVICE) else { return Ok(()) };
    let advice = match cause.kind() {
        io::ErrorKind::PermissionDenied => "; add this user to its group",
        io::ErrorKind::NotFound => "; load KVM's module, or give the container the device",
        _ => "",
    };
    Err(format!("{DEVICE} cannot be opened: {cause}{advice}"))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Access {
    #[default]
    AsItIs,
    ByGroup(libc::gid_t),
    OwnDevices,
    /// Root without capabilities under KVM is still a better boundary than emulation.
    OnlyAsRoot,
}

impl Access {
    /// `works` tries a mount in a child, since a chroot or a security module may refuse it there.
    pub fn find(works: impl Fn(Self) -> bool) -> io::Result<Self> {
        let device = fs::metadata(DEVICE)?;
        let allows = |rights: u32| device.mode() & rights == rights;
        Ok(if !rustix::process::geteuid().is_root() || allows(FOR_OTHERS) {
            Self::AsItIs
        } else if allows(FOR_ITS_GROUP) && device.gid() != 0 {
            Self::ByGroup(device.gid())
        } else if works(Self::OwnDevices) {
            Self::OwnDevices
        } else if allows(FOR_ITS_GROUP) {
            Self::ByGroup(0)
        } else {
            Self::OnlyAsRoot
        })
    }

    /// A mount to take the place of `/dev`, for one monitor alone.
    pub fn new_devices(self) -> io::Result<Option<OwnedFd>> {
        (self == Self::OwnDevices).then(own_devices).transpose()
    }
}

/// It is attached nowhere, and ends with its last user.
fn own_devices() -> io::Result<OwnedFd> {
    let tmpfs = fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_set_string(&tmpfs, "mode", "755")?;
    fsconfig_create(&tmpfs)?;
    let mount = fsmount(&tmpfs, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
    for path in OTHER_DEVICES.into_iter().chain([DEVICE]) {
        let name = path.trim_start_matches("/dev/");
        let number = fs::metadata(path)?.rdev();
        mknodat(&mount, name, FileType::CharacterDevice, Mode::empty(), number)?;
        chmodat(&mount, name, Mode::from(0o666), AtFlags::empty())?;
    }
    Ok(mount)
}
