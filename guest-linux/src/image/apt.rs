//! Debian's packages, fetched with private state and only unpacked. No root is needed, none of
//! their scripts run, and nothing on the machine changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use tempfile::TempDir;

const SUITE: &str = "bookworm";
const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

pub(super) struct Apt {
    state: TempDir,
}

/// Gives what the command printed, or an error with the end of its complaints.
pub(super) fn run(command: &mut Command) -> io::Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command.env("LC_ALL", "C").stdin(Stdio::null()).output();
    let output =
        output.map_err(|error| io::Error::other(format!("`{program}` did not start: {error}")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let complaints = String::from_utf8_lossy(&output.stderr);
    let last = complaints.ceil_char_boundary(complaints.len().saturating_sub(1000));
    Err(io::Error::other(format!("`{program}` failed: {}", complaints[last..].trim())))
}

/// The machine's own mirrors, as lines of a sources list.
pub(super) fn sources() -> io::Result<String> {
    let format = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let mirrors = run(Command::new("apt-get").args(format)).unwrap_or_default();
    let line = |archive: &str, suite: &str| {
        let is_it = |uri: &&str| uri.trim_end_matches(".list").ends_with(archive);
        let mirror = mirrors.lines().map(|uri| uri.trim_end_matches('/')).find(is_it)?;
        Some(format!("deb [arch=amd64 signed-by={KEYRING}] {mirror} {suite} main\n"))
    };
    let main = line("/debian", SUITE).filter(|_| Path::new(KEYRING).exists()).ok_or_else(|| {
        io::Error::other(
            "this machine has no apt with a Debian mirror. Run `wardian prepare --vm` on one that has, \
             copy the image's folder here, name it as microvm.image in the policy, and install qemu-system-x86_64",
        )
    })?;
    Ok(main + &line("/debian-security", &format!("{SUITE}-security")).unwrap_or_default())
}

impl Apt {
    pub fn update(scratch: &Path) -> io::Result<Self> {
        let (sources, state) = (sources()?, TempDir::new_in(scratch)?);
        let path = |name: &str| state.path().join(name);
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(path(folder))?;
        }
        fs::write(path("sources.list"), sources)?;
        fs::write(path("status"), "")?;
        // The machine's own hooks would act on the machine's own files.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
            .map(|hook| format!("#clear APT::Update::{hook};\n"));
        fs::write(path("apt.conf"), hooks.concat())?;
        let apt = Self { state };
        run(apt.command().args(["--error-on=any", "update"]))?;
        Ok(apt)
    }

    fn command(&self) -> Command {
        let mut command = Command::new("apt-get");
        command
            .arg("-c")
            .arg(self.state.path().join("apt.conf"))
            .args(["-q", "--no-install-recommends"]);
        for (option, name) in [
            ("Etc::SourceList", "sources.list"),
            ("Etc::SourceParts", "none"),
            ("Etc::Preferences", "status"),
            ("Etc::PreferencesParts", "none"),
            ("State::Lists", "lists"),
            ("State::status", "status"),
            ("Cache", "cache"),
        ] {
            command.arg(format!("-oDir::{option}={}", self.state.path().join(name).display()));
        }
        command
    }

    /// The packages and all that they depend on, as `name=version`.
    pub fn resolve(
        &self,
        packages: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> io::Result<Vec<String>> {
        let plan = run(self
            .command()
            .args(["-oAPT::Cmd::Pattern-Only=true", "--simulate", "install", "--"])
            .args(packages))?;
        let pin = |line: &str| {
            let (name, rest) = line.strip_prefix("Inst ")?.split_once(" (")?;
            Some(format!("{name}={}", rest.split(' ').next()?))
        };
        let mut pins: Vec<_> = plan.lines().filter_map(pin).collect();
        pins.sort();
        Ok(pins)
    }

    pub fn unpack(&self, pins: &[String], into: &Path) -> io::Result<PathBuf> {
        let downloads = TempDir::new_in(self.state.path())?;
        run(self.command().args(["download", "--"]).args(pins).current_dir(&downloads))?;
        fs::create_dir_all(into)?;
        for archive in fs::read_dir(&downloads)? {
            run(Command::new("dpkg-deb").arg("--extract").arg(archive?.path()).arg(into))?;
        }
        Ok(into.into())
    }
}
