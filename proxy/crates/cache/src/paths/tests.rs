use tfrelay_wire::Protocol;
use tfrelay_wire::testing::{object, validation};

use super::*;

fn look(paths: &Paths, text: &str) -> Option<Hash> {
    let method = Method::find(Protocol::Six, "/tfplugin6.Provider/ValidateResourceConfig").unwrap();
    let request = validation("a", &object([("file", text.into())]));
    Some(paths.snapshot(method, &request)?.digest)
}

fn digest(root: &Path, text: &str) -> Option<Hash> {
    look(&paths_in(root), text)
}

/// With a clock by which every write is long past.
fn paths_in(root: &Path) -> Paths {
    Paths {
        clock: || SystemTime::now() + Duration::from_mins(1),
        ..Paths::new(root, Some(root))
    }
}

/// A `site` of so many files, each of this size.
fn site(files: usize, bytes: u64) -> (tempfile::TempDir, Paths) {
    let root = tempfile::tempdir().unwrap();
    let site = root.path().join("site");
    std::fs::create_dir(&site).unwrap();
    for number in 0..files {
        let file = std::fs::File::create(site.join(number.to_string())).unwrap();
        file.set_len(bytes).unwrap();
    }
    let paths = paths_in(root.path());
    (root, paths)
}

fn spent(paths: &Paths) -> i64 {
    ALLOWANCE - paths.credit.load(Relaxed)
}

#[test]
fn a_run_reads_a_file_once_and_still_follows_it() {
    let (root, paths) = site(1, CONTENT_LIMIT);
    let before = look(&paths, "site/0").unwrap();
    let once = spent(&paths);
    assert_eq!(
        (look(&paths, "site/0"), spent(&paths)),
        (Some(before), once)
    );
    let file = root.path().join("site/0");
    std::fs::write(&file, vec![1; 1000]).unwrap();
    assert_ne!(look(&paths, "site/0").unwrap(), before);
}

#[test]
fn a_heavy_directory_is_followed_without_being_read() {
    let (root, paths) = site(150, 700_000);
    let before = look(&paths, "site").unwrap();
    assert_eq!(spent(&paths), 150 * COST_OF_ENTRY);
    let file = root.path().join("site/7");
    std::fs::write(&file, vec![1; 700_001]).unwrap();
    assert_ne!(look(&paths, "site").unwrap(), before);
}

#[test]
fn costly_keys_stop_until_calls_have_paid_for_them() {
    let (_root, paths) = site(150, CONTENT_LIMIT);
    let texts: [fn(usize) -> String; 2] = [|_| "site".into(), |number| format!("site/{number}")];
    for text in texts {
        let keyed = (0..150).filter_map(|number| look(&paths, &text(number)));
        assert!((1..100).contains(&keyed.count()));
        assert_eq!(look(&paths, &text(149)), None);
        assert!(look(&paths, "no such path").is_some());
        paths.earn(Duration::from_millis(20));
        assert!(look(&paths, &text(149)).is_some());
    }
}

#[test]
fn follows_a_file_that_appears_changes_and_goes() {
    for text in ["é d/key", "~/é d/key", "file://é d/key", "é d"] {
        let root = tempfile::tempdir().unwrap();
        let file = root.path().join("é d/key");
        std::fs::create_dir(file.parent().unwrap()).unwrap();
        let absent = digest(root.path(), text).unwrap();
        let [one, two, again] = ["one", "two", "one"].map(|content| {
            std::fs::write(&file, content).unwrap();
            digest(root.path(), text).unwrap()
        });
        std::fs::remove_file(&file).unwrap();
        assert!(absent != one && one != two && one == again, "{text}");
        assert_eq!(digest(root.path(), text), Some(absent));
    }
}

#[test]
fn follows_a_file_too_large_to_read() {
    let root = tempfile::tempdir().unwrap();
    let file = std::fs::File::create(root.path().join("large")).unwrap();
    file.set_len(CONTENT_LIMIT + 1).unwrap();
    let before = digest(root.path(), "large");
    assert_eq!(digest(root.path(), "large"), before);
    file.set_len(CONTENT_LIMIT + 2).unwrap();
    assert_ne!(digest(root.path(), "large").unwrap(), before.unwrap());
}

#[test]
fn a_large_directory_is_not_cached_and_a_device_is_not_read() {
    let root = tempfile::tempdir().unwrap();
    for number in 0..DIRECTORY_LIMIT {
        std::fs::write(root.path().join(number.to_string()), "").unwrap();
    }
    assert!(digest(root.path(), ".").is_some());
    std::fs::write(root.path().join("one more"), "").unwrap();
    assert_eq!(digest(root.path(), "."), None);
    assert!(digest(root.path(), "/dev/zero").is_some());
}

#[test]
fn a_file_that_was_just_written_is_not_known_by_its_ctime() {
    let (root, mut paths) = site(2, CONTENT_LIMIT);
    paths.clock = || SystemTime::UNIX_EPOCH;
    assert_eq!(look(&paths, "site"), None);
    let [one, two] = ["one", "two"].map(|content| {
        std::fs::write(root.path().join("site/0"), content).unwrap();
        look(&paths, "site/0").unwrap()
    });
    assert_ne!(one, two);
}
