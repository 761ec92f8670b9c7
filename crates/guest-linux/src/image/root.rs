//! Does by hand the little that the packages' own scripts would have done.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

const FILES: [(&str, &str); 4] = [
    ("etc/passwd", "root:x:0:0::/:/bin/bash\nsandbox:x:1000:1000::/work:/bin/bash\n"),
    ("etc/group", "root:x:0:\nsandbox:x:1000:\n"),
    ("etc/hosts", "127.0.0.1 localhost sandbox\n"),
    // Git refuses to commit without a name, and what it left running would be killed midway.
    (
        "etc/gitconfig",
        "[user]\nname = Sandbox\nemail = sandbox@localhost\n[gc]\nautoDetach = false\n",
    ),
];
const LINKS: [(&str, &str); 10] = [
    ("usr/bin/awk", "gawk"),
    ("usr/bin/python", "python3"),
    ("usr/bin/which", "which.debianutils"),
    ("usr/bin/bash", "../../bin/bash"),
    // The first that is there wins.
    ("usr/bin/cc", "gcc"),
    ("usr/bin/cc", "clang"),
    ("usr/bin/cc", "tcc"),
    ("usr/bin/c++", "g++"),
    ("mnt/data", "../work"),
    ("workspace", "work"),
];
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

pub(super) fn finish(root: &Path) -> io::Result<()> {
    for folder in ["dev", "mnt", "proc", "run", "sys", "tmp", "work"] {
        fs::create_dir_all(root.join(folder))?;
    }
    FILES.iter().try_for_each(|(path, content)| fs::write(root.join(path), content))?;
    let mut links: Vec<_> =
        LINKS.iter().map(|(link, target)| (root.join(link), PathBuf::from(target))).collect();
    // numpy finds these through the alternatives system.
    for variant in ["openblas-pthread", "blas", "lapack"] {
        let link = |name: String| (root.join(LIBRARIES).join(&name), Path::new(variant).join(name));
        links.extend(names_in(&root.join(LIBRARIES).join(variant)).into_iter().map(link));
    }
    for (link, target) in links {
        if link.symlink_metadata().is_err()
            && link.with_file_name(&target).symlink_metadata().is_ok()
        {
            symlink(target, link)?;
        }
    }
    gather_certificates(root)?;
    for unread in ["usr/share/man", "usr/share/info", "usr/share/locale"] {
        let _ = fs::remove_dir_all(root.join(unread));
    }
    Ok(())
}

/// There is no network, but pip does not start without them.
fn gather_certificates(root: &Path) -> io::Result<()> {
    let folder = root.join("usr/share/ca-certificates/mozilla");
    let mut names = names_in(&folder);
    names.sort();
    let each = names.iter().map(|name| fs::read(folder.join(name)));
    let all = each.collect::<io::Result<Vec<_>>>()?.join(&b'\n');
    fs::create_dir_all(root.join("etc/ssl/certs"))?;
    fs::write(root.join("etc/ssl/certs/ca-certificates.crt"), all)
}

pub(super) fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}
