//! What a sandbox can change about a process, and what that process's children would inherit.

use std::io;

use super::process::{file_identity, path};

const NAMESPACES: [(&str, &str); 8] = [
    ("mounts", "mnt"),
    ("network", "net"),
    ("user namespace", "user"),
    ("PID namespace", "pid"),
    ("IPC namespace", "ipc"),
    ("host name", "uts"),
    ("cgroup namespace", "cgroup"),
    ("clock", "time"),
];
/// Each with the start of its lines in `status`.
const STATUS: [(&str, &str); 6] = [
    ("user", "Uid:"),
    ("group", "Gid:"),
    ("groups", "Groups:"),
    ("capabilities", "Cap"),
    ("no_new_privs flag", "NoNewPrivs:"),
    ("seccomp filters", "Seccomp"),
];
const FILES: [(&str, &str); 3] = [
    ("security label", "attr/current"),
    ("AppArmor profile", "attr/apparmor/current"),
    ("cgroup", "cgroup"),
];
/// Go and Node raise the first as they start, and programs that hold secrets lower the second.
const UNCOMPARED_LIMITS: [&str; 2] = ["Max open files", "Max core file size"];

/// The names of the ways in which a process is confined otherwise than this one. Linux only.
pub fn differences(id: u32) -> io::Result<Vec<&'static str>> {
    let pairs = facts(id)?.into_iter().zip(facts(std::process::id())?);
    let different = pairs.filter(|(theirs, own)| theirs != own);
    Ok(different.map(|((name, _), _)| name).collect())
}

/// A fact that this kernel lacks is none for every process.
fn facts(id: u32) -> io::Result<Vec<(&'static str, Option<String>)>> {
    let read =
        |name| std::fs::read(path(id, name)).map(|it| String::from_utf8_lossy(&it).into_owned());
    let lines = |text: &str, is_wanted: &dyn Fn(&str) -> bool| {
        Vec::from_iter(text.lines().filter(|line| is_wanted(line))).join("\n")
    };
    let status = read("status")?;
    let mut facts = Vec::new();
    facts.extend(NAMESPACES.map(|(name, file)| {
        let link = path(id, "ns").join(file).read_link();
        (name, link.ok().map(|it| it.display().to_string()))
    }));
    let root = file_identity(&path(id, "root")).ok();
    facts.push(("root directory", root.map(|it| format!("{it:?}"))));
    facts.extend(
        STATUS.map(|(name, start)| (name, Some(lines(&status, &|it| it.starts_with(start))))),
    );
    facts.extend(FILES.map(|(name, file)| (name, read(file).ok())));
    let is_compared = |line: &str| !UNCOMPARED_LIMITS.iter().any(|it| line.starts_with(it));
    let limits = read("limits").ok().map(|it| lines(&it, &is_compared));
    facts.push(("resource limits", limits));
    Ok(facts)
}
