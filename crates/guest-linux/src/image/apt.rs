//! Debian's packages, fetched with private state and only unpacked. No root is needed, none of
//! their scripts run, and nothing on the machine changes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use tempfile::TempDir;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const NO_MIRROR: &str = "this machine has no apt with a Debian mirror. Run `wardian prepare --vm` on one that has, \
    copy the image's folder here, name it as microvm.image in the policy, and install qemu-system-x86_64";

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

/// The machine's repositories that may be Debian's, in the order to try them. A vendor's can look
/// the same, so only Debian's signature decides.
pub(super) struct Mirrors {
    main: Vec<String>,
    security: Vec<String>,
}

impl Mirrors {
    pub fn of_this_machine() -> io::Result<Self> {
        let fields = "$(REPO_URI) $(COMPONENT) $(RELEASE)";
        let format = ["indextargets", "--no-release-info", "--format", fields];
        let targets = run(Command::new("apt-get").args(format)).unwrap_or_default();
        let mut mirrors = Self { main: Vec::new(), security: Vec::new() };
        for target in targets.lines().filter(|_| Path::new(KEYRING).exists()) {
            let [uri, "main", release] = target.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let uri = uri.trim_end_matches('/').to_owned();
            let is_security = release.ends_with("-security");
            let known = if is_security { &mut mirrors.security } else { &mut mirrors.main };
            if uri.contains("debian") && !known.contains(&uri) {
                known.push(uri);
            }
        }
        mirrors.main.sort_by_key(|uri| !uri.trim_end_matches(".list").ends_with("/debian"));
        if mirrors.main.is_empty() { Err(io::Error::other(NO_MIRROR)) } else { Ok(mirrors) }
    }
}

impl Apt {
    pub fn update(suite: &str, scratch: &Path) -> io::Result<Self> {
        Self::update_from(&Mirrors::of_this_machine()?, suite, scratch)
    }

    fn update_from(mirrors: &Mirrors, suite: &str, scratch: &Path) -> io::Result<Self> {
        let state = TempDir::new_in(scratch)?;
        let path = |name: &str| state.path().join(name);
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(path(folder))?;
        }
        fs::write(path("status"), "")?;
        // The machine's own hooks would act on the machine's own files.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"]
            .map(|hook| format!("#clear APT::Update::{hook};\n"));
        fs::write(path("apt.conf"), hooks.concat())?;
        let apt = Self { state };
        let main = apt.add_first_genuine("", &mirrors.main, suite)?;
        if !mirrors.security.is_empty() {
            apt.add_first_genuine(&main, &mirrors.security, &format!("{suite}-security"))?;
        }
        Ok(apt)
    }

    /// Gives the sources list: `earlier`, and the first of `mirrors` that has Debian's `suite`.
    fn add_first_genuine(
        &self,
        earlier: &str,
        mirrors: &[String],
        suite: &str,
    ) -> io::Result<String> {
        let mut failures = Vec::new();
        for mirror in mirrors {
            let sources =
                format!("{earlier}deb [arch=amd64 signed-by={KEYRING}] {mirror} {suite} main\n");
            fs::write(self.state.path().join("sources.list"), &sources)?;
            match run(self.command().args(["--error-on=any", "update"])) {
                Ok(_) => return Ok(sources),
                Err(error) => failures.push(error.to_string()),
            }
        }
        Err(io::Error::other(format!("no mirror has Debian's {suite}: {}", failures.join("; "))))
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

#[cfg(test)]
mod tests {
    use super::*;

    const SUITE: &str = "bookworm";

    #[test]
    fn a_vendors_repository_is_not_taken_for_debian() {
        let scratch = tempfile::tempdir().unwrap();
        let vendor = scratch.path().join("vendor/debian");
        fs::create_dir_all(vendor.join("dists").join(SUITE)).unwrap();
        fs::write(vendor.join("dists").join(SUITE).join("Release"), "Origin: Vendor\n").unwrap();
        let mut mirrors = Mirrors::of_this_machine().unwrap();
        mirrors.main.insert(0, format!("file:{}", vendor.display()));
        let apt = Apt::update_from(&mirrors, SUITE, scratch.path()).unwrap();
        assert!(apt.resolve(["dash"]).unwrap().iter().any(|pin| pin.starts_with("dash=")));
    }
}
