//! Names of files in a request, paths of mounts, and paths in a guest's calls.

use arbitrary::Result;

use super::Input;
use super::generate::{path, pick, several};
use super::scene::Scene;
use wardian::Sandbox;
use wardian_data::{Request, Status};

/// Reads, lists, writes and moves whatever it can. What it reads goes in the result.
const EXPLORER: &str = "
import os
from contextlib import suppress
seen = b''
for path, other in zip(paths, reversed(paths)):
    for name in (path, 'mount/' + path, '/' + path):
        with suppress(OSError, ValueError), open(name, 'rb') as file: seen += file.read(99)
        for link in (os.symlink, os.link):
            with suppress(OSError, ValueError): link(name, 'shortcut')
            for through in ('shortcut', 'shortcut/' + other):
                with suppress(OSError, ValueError), open(through, 'rb') as file: seen += file.read(99)
                with suppress(OSError, ValueError), open(through, 'r+b') as file: file.write(b'new')
            with suppress(OSError): os.unlink('shortcut')
        with suppress(OSError, ValueError): os.chmod(name, 0o700)
        with suppress(OSError, ValueError): os.listdir(name)
        with suppress(OSError, ValueError), open(name, 'ab') as file: file.write(b'changed')
        with suppress(OSError, ValueError): os.rename(name, other)
        with suppress(OSError, ValueError): os.mkdir(name)
seen
";

pub fn paths(input: &mut Input<'_>) -> Result<()> {
    let scene = Scene::new();
    let mut request = Request::new(EXPLORER).input("paths", several(input, 4, path)?);
    let below = if input.ratio(1, 3)? { path(input)? } else { String::new() };
    let root = scene.path(pick(input, &["public", "public", "public", "public/.."])?);
    request = request.mount("mount", format!("{}/{below}", root.display()));
    for name in several(input, 2, path)? {
        request = request.file(name, "given");
    }
    let outcome = Sandbox::new(scene.policy()).unwrap().run_blocking(request).unwrap();
    assert!(matches!(outcome.status, Status::Ok | Status::Rejected), "{outcome:?}");
    scene.check(&outcome);
    Ok(())
}
