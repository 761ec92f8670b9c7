//! `shell`, and the QEMU process behind it.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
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
    wardian(&["shell", "--policy", "default", "-c", "true"]).finish().fails(126, "has no shell");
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

/// As in a container that allows none of these system calls.
fn denying(calls: &[libc::c_long], args: &[&str]) -> Command {
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for call in calls {
        filter.push(step(libc::BPF_JMP | libc::BPF_JEQ, *call as u32, 1));
        filter.push(step(libc::BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0));
    }
    filter.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let install = move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: The program outlives the call.
        let failed = unsafe {
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) != 0
        };
        if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
    };
    let mut command = wardian(args);
    // SAFETY: `install` only makes system calls.
    unsafe { command.pre_exec(install) };
    command
}

#[test]
fn each_missing_layer_of_confinement_is_named_and_a_policy_can_require_them_all() {
    // The image is built without the filter.
    wardian(&["shell", "-c", "true"]).finish().success();
    let calls = [
        libc::SYS_unshare,
        libc::SYS_landlock_create_ruleset,
        libc::SYS_close_range,
        libc::SYS_setgroups,
    ];
    let ran = denying(&calls, &["shell", "-c", "echo hi"]).finish();
    assert_eq!(ran.success(), "hi\n");
    let strict = "version = 1\nextends = 'shell'\nmicrovm.require_confinement = true";
    let refused = denying(&calls, &["shell", "--policy", "/dev/stdin", "-c", "echo"]).feed(strict);
    refused.fails(125, "microvm.require_confinement is on, but");
    assert_eq!(refused.stdout, "");
    for said in [ran.stderr, refused.stderr, denying(&calls, &["doctor"]).finish().stdout] {
        for layer in ["namespaces", "Landlock", "close_range"] {
            assert!(said.contains(layer), "{said}");
        }
        assert_eq!(said.contains("other than root"), rustix::process::geteuid().is_root());
    }
}
