//! `shell`, and the QEMU process behind it.

use std::fs;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Drive, next_line, wait, wardian};

/// A command that is under way, and the id of its QEMU.
fn start() -> (Child, i32) {
    let mut child =
        wardian(&["shell", "-c", "echo; sleep 999"]).env("SECRET", "hunter2").spawn().unwrap();
    assert_eq!(next_line(&mut child), "\n");
    let is_its_child = |id: &i32| {
        fs::read_to_string(format!("/proc/{id}/status"))
            .is_ok_and(|status| status.contains(&format!("PPid:\t{}\n", child.id())))
    };
    let mut processes = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let qemu = processes.find(is_its_child).unwrap();
    (child, qemu)
}

#[test]
fn it_streams_and_exits_with_the_commands_code() {
    let finished = wardian(&["shell", "-c", "tr a b; exit 7"]).feed("aa");
    assert_eq!((finished.code, finished.stdout.as_str()), (7, "bb"), "{}", finished.stderr);
    wardian(&["shell", "--policy", "default", "-c", "true"]).finish().fails(126, "does not grant");
    assert!(
        wardian(&["doctor", "--policy", "shell"]).finish().success().contains("microvm    Linux")
    );
}

#[test]
fn qemu_is_confined_and_killing_it_is_a_crash() {
    let (child, qemu) = start();
    let status = fs::read_to_string(format!("/proc/{qemu}/status")).unwrap();
    assert!(
        status.contains("Seccomp:\t2")
            && status.contains("NoNewPrivs:\t1")
            && !status.contains("Uid:\t0"),
        "{status}"
    );
    assert!(!fs::read_to_string(format!("/proc/{qemu}/environ")).unwrap().contains("hunter2"));
    kill_process(Pid::from_raw(qemu).unwrap(), Signal::KILL).unwrap();
    wait(child).fails(125, "the microVM failed");
}

#[test]
fn killing_the_host_leaves_no_qemu() {
    let (mut child, qemu) = start();
    child.kill().unwrap();
    child.wait().unwrap();
    let is_gone = |_| {
        std::thread::sleep(Duration::from_millis(20));
        fs::read_to_string(format!("/proc/{qemu}/status"))
            .map_or(true, |status| status.contains("State:\tZ"))
    };
    assert!((0..1000).any(is_gone));
}

#[test]
fn without_apt_it_says_what_to_do_and_python_still_works() {
    let policy = "version = 1\nextends = 'shell'\nmicrovm.packages = ['never-built']";
    let without_apt = |args: &[&str]| {
        wardian(args).args(["--policy", "/dev/stdin"]).env("PATH", "/nonexistent").feed(policy)
    };
    without_apt(&["shell", "-c", "true"]).fails(125, "name it as microvm.image");
    assert_eq!(without_apt(&["eval", "6 * 7"]).success(), "42\n");
}
