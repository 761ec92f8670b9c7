//! Does by hand the little that the packages' own scripts would have done.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::{apt, unpacked_program};

const FILES: [(&str, &str); 3] = [
    ("etc/passwd", "root:x:0:0::/:/bin/bash\nsandbox:x:1000:1000::/work:/bin/bash\n"),
    ("etc/group", "root:x:0:\nsandbox:x:1000:\n"),
    ("etc/hosts", "127.0.0.1 localhost sandbox\n"),
];
const LINKS: [(&str, &str); 4] = [
    ("usr/bin/awk", "gawk"),
    ("usr/bin/python", "python3"),
    ("usr/bin/which", "which.debianutils"),
    ("usr/bin/bash", "/bin/bash"),
];
const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

pub(super) fn finish(root: &Path) -> io::Result<()> {
    for folder in ["dev", "proc", "run", "sys", "tmp", "work"] {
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
        if link.symlink_metadata().is_err() {
            symlink(target, link)?;
        }
    }
    for unread in ["usr/share/man", "usr/share/info", "usr/share/locale"] {
        let _ = fs::remove_dir_all(root.join(unread));
    }
    compile_python(root)
}

/// The root is read-only, so without this every command would compile each module again.
fn compile_python(root: &Path) -> io::Result<()> {
    // `-S` keeps the packages' own code from running. A file that does not compile is left as it is.
    const COMPILE: &str = "import compileall, py_compile, re, sys\n\
        for folder in sys.argv[2:]: compileall.compile_dir(folder, quiet=2, force=True, rx=re.compile('/tests/'), \
        stripdir=sys.argv[1], prependdir='/', invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)";
    let libraries =
        names_in(&root.join("usr/lib")).into_iter().filter(|name| name.starts_with("python3"));
    let mut python = unpacked_program(root, "usr/bin/python3");
    python.env("PYTHONHOME", root.join("usr")).args(["-B", "-S", "-P", "-c", COMPILE]).arg(root);
    apt::run(python.args(libraries.map(|name| root.join("usr/lib").join(name)))).map(drop)
}

pub(super) fn python_modules(root: &Path) -> Vec<String> {
    let names = names_in(&root.join("usr/lib/python3/dist-packages"))
        .into_iter()
        .filter(|name| !name.ends_with("-info") && !name.ends_with(".pth"));
    let mut modules: Vec<_> = names
        .filter_map(|name| name.split('.').next().map(String::from))
        .filter(|name| !name.starts_with('_'))
        .collect();
    modules.sort();
    modules
}

pub(super) fn names_in(folder: &Path) -> Vec<String> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect()
}
