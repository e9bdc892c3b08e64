//! Resource limits, which tfrelay shares with core but meets sooner.

use std::path::Path;
use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static ORIGINAL_DESCRIPTOR_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// The hard limit, up to which both tfrelay and core raise their own. None if there is none.
pub fn most_descriptors() -> Option<u64> {
    getrlimit(Resource::Nofile).maximum
}

/// The machine's bytes of memory, or the limit of a control group above this process if that is
/// lower. None except on Linux.
pub fn most_memory() -> Option<u64> {
    memory_below(Path::new("/"))
}

fn memory_below(root: &Path) -> Option<u64> {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).ok();
    let facts = read("proc/meminfo".as_ref())?;
    let total = facts.lines().find_map(|it| it.strip_prefix("MemTotal:"))?;
    let mut most = total.split_whitespace().next()?.parse::<u64>().ok()? << 10;
    for line in read("proc/self/cgroup".as_ref())
        .unwrap_or_default()
        .lines()
    {
        let (mount, group, file) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", group, "memory.max"),
            [_, "memory", group] => ("sys/fs/cgroup/memory", group, "memory.limit_in_bytes"),
            _ => continue,
        };
        // A container has its own group at the top of the mount, whatever the path says.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        let limits = groups.filter_map(|it| read(&Path::new(mount).join(it).join(file)));
        most = (limits.flat_map(|it| it.trim().parse())).fold(most, u64::min);
    }
    Some(most)
}

/// Core closes no connection, and each provider process takes several descriptors more.
pub fn raise_descriptor_limit() {
    let mut limit = *ORIGINAL_DESCRIPTOR_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    // macOS refuses "unlimited" here.
    limit.current = limit.maximum.or(Some(10_240));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Async-signal-safe, for use just before `exec`.
pub fn restore_descriptor_limit() {
    if let Some(limit) = ORIGINAL_DESCRIPTOR_LIMIT.get() {
        let _ = setrlimit(Resource::Nofile, *limit);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn memory_is_the_lowest_of_the_machines_and_the_groups() {
        for (groups, file, limit, expected) in [
            ("0::/jobs/one", "jobs/memory.max", "1000\n", 1000),
            ("0::/jobs/one", "jobs/one/memory.max", "max\n", 4096),
            ("4:memory:/docker/a", "memory/memory.limit_in_bytes", "9", 9),
        ] {
            let root = tempfile::tempdir().unwrap();
            for (path, text) in [
                ("proc/meminfo", "MemTotal:   4 kB\n"),
                ("proc/self/cgroup", groups),
                (&format!("sys/fs/cgroup/{file}"), limit),
            ] {
                let path = root.path().join(path);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, text).unwrap();
            }
            assert_eq!(super::memory_below(root.path()), Some(expected));
        }
    }
}
