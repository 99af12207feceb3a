//! What other programs, earlier versions and time leave in the cache.

use std::io::{BufRead, BufReader};
use std::sync::{Arc, Barrier};

use super::*;

/// With the files themselves in the snapshot, as earlier versions and Python without links leave them.
fn with_plain_files() -> User {
    let user = User::new();
    user.0
        .copy(MODEL, &format!("{REPOSITORY}/snapshots/{COMMIT}"));
    user.0.write(&format!("{REPOSITORY}/refs/main"), COMMIT);
    user
}

/// As Python leaves it, with a mark for each file that the model does not have.
#[cfg(unix)]
fn with_links() -> User {
    let (user, hub) = (with_plain_files(), Server::new(faithful));
    fs::create_dir(user.0.path(REPOSITORY).join("blobs")).unwrap();
    for file in FILES {
        fs::rename(user.cached(file), user.blob(file)).unwrap();
        std::os::unix::fs::symlink(format!("../../blobs/{}", etag(file)), user.cached(file))
            .unwrap();
    }
    User::new().download(&hub, &[]);
    for request in hub
        .requests()
        .iter()
        .filter(|it| !FILES.contains(&it.file()))
    {
        user.0.write(
            &format!("{REPOSITORY}/.no_exist/{COMMIT}/{}", request.file()),
            "",
        );
    }
    user
}

#[test]
fn a_file_that_decays_is_refused_offline_and_replaced_online() {
    for answer in [faithful, mirrored] {
        let (user, hub) = (User::new(), Server::new(answer));
        user.download(&hub, &[]);
        for file in FILES {
            let time = fs::metadata(user.cached(file)).unwrap().modified().unwrap();
            let mut cached = fs::File::create(user.cached(file)).unwrap();
            cached.write_all(&corrupted(file)).unwrap();
            cached.set_modified(time).unwrap();
            drop(cached);
            user.ask(&hub, &[OFFLINE]).refused(&[file, "damaged"]);
            user.download(&hub, &[]).noted(&[file, "damaged"]);
        }
        fs::remove_file(user.cached(SETTINGS)).unwrap();
        user.ask(&hub, &[OFFLINE]).refused(&[SETTINGS, "missing"]);
        user.download(&hub, &[]);
    }
}

#[test]
#[cfg(unix)]
fn pythons_files_are_checked_without_the_network() {
    let hub = Server::new(faithful);
    assert!(!with_links().download(&hub, &[]).notes.contains("unchecked"));
    let user = with_links();
    fs::write(user.blob(WEIGHTS), corrupted(WEIGHTS)).unwrap();
    user.ask(&hub, &[OFFLINE]).refused(&[WEIGHTS, "damaged"]);
    assert!(hub.requests().is_empty());
    user.download(&hub, &[]);
    assert_eq!(fs::read(user.blob(WEIGHTS)).unwrap(), original(WEIGHTS));
}

#[test]
fn plain_files_are_checked_once_against_their_own_commit() {
    let (user, hub) = (with_plain_files(), Server::new(faithful));
    user.download(&hub, &[]);
    let asked = hub.requests();
    assert!(
        asked
            .iter()
            .all(|it| it.method == "HEAD" && it.path.contains(COMMIT))
    );
    user.download(&hub, &[]);
    assert_eq!(hub.requests().len(), asked.len());
}

#[test]
fn what_an_earlier_version_left_is_mended() {
    for answer in [faithful, mirrored] {
        let user = with_plain_files();
        fs::write(user.cached(WEIGHTS), corrupted(WEIGHTS)).unwrap();
        fs::write(user.cached(VOCABULARY), &original(VOCABULARY)[..200]).unwrap();
        fs::write(user.cached("tokenizer.json"), PAGE).unwrap();
        fs::remove_file(user.cached(SETTINGS)).unwrap();
        user.download(&Server::new(answer), &[]);
        assert!(!user.cached("tokenizer.json").exists());
    }
}

#[test]
fn files_that_cannot_be_checked_are_used_with_a_warning_unless_they_are_malformed() {
    let (user, hub) = (with_plain_files(), Server::new(|_| busy()));
    user.download(&hub, &[OFFLINE]).noted(&["unchecked"]);
    user.download(&hub, &[]).noted(&["unchecked"]);
    assert_eq!(hub.requests().len(), 1);
    let lacking = Server::new(|request| match request.file() {
        WEIGHTS => Reply::new(404, ""),
        _ => faithful(request),
    });
    user.download(&lacking, &[]).noted(&["unchecked"]);

    fs::write(user.cached(WEIGHTS), &original(WEIGHTS)[..2000]).unwrap();
    user.ask(&hub, &[OFFLINE]).refused(&[WEIGHTS, "damaged"]);
    user.ask(&hub, &[])
        .refused(&[WEIGHTS, "damaged", "status 503"]);
}

#[test]
fn a_file_that_was_found_wrong_is_not_used_though_it_cannot_be_replaced() {
    let (user, hub) = (with_plain_files(), hub_with(SETTINGS, |_, _| busy()));
    fs::write(user.cached(SETTINGS), "{}").unwrap();
    user.ask(&hub, &[]).refused(&["damaged", "status 503"]);
    user.assert_lacks(SETTINGS);
    user.ask(&hub, &[OFFLINE]).refused(&[SETTINGS, "damaged"]);
}

#[test]
#[cfg(unix)]
fn a_newer_commit_takes_the_files_that_have_not_changed() {
    let user = with_links();
    let hub = Server::new(|request| faithful(request).with("x-repo-commit", "b".repeat(40)));
    fs::remove_file(user.0.path(REPOSITORY).join("refs/main")).unwrap();
    user.ask(&hub, &[]).succeeded();
    assert_eq!(
        user.0.read(&format!("{REPOSITORY}/refs/main")),
        "b".repeat(40)
    );
    assert!(hub.requests().iter().all(|it| it.method == "HEAD"));
}

#[test]
fn a_second_process_waits_for_the_first_and_downloads_nothing() {
    let (user, meeting) = (User::new(), Arc::new(Barrier::new(2)));
    let at_weights = meeting.clone();
    let hub = hub_with(WEIGHTS, move |request, reply| {
        if request.repeat == 0 {
            at_weights.wait();
            at_weights.wait();
        }
        reply
    });
    let first = user.command(&hub, &[]).spawn().unwrap();
    meeting.wait();
    let mut second = user.command(&hub, &[]).spawn().unwrap();
    let mut notes = BufReader::new(second.stderr.as_mut().unwrap()).lines();
    let has_waited = notes.any(|it| it.unwrap().contains("Waiting"));
    meeting.wait();
    let [first, second] =
        [first, second].map(|it| Ran::from(it.wait_with_output().unwrap()).json());
    assert!(has_waited);
    assert_eq!(first, second);
    assert!(FILES.iter().all(|file| hub.starts(file) == [0]));
}
