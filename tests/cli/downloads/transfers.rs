//! Replies that are cut, wrong or late.

use std::time::{Duration, Instant};

use super::*;

#[test]
fn a_cut_reply_is_resumed_however_it_is_framed() {
    for framing in [Framing::Length, Framing::Chunks, Framing::Closing] {
        let hub = hub_with(WEIGHTS, move |_, reply| Reply {
            framing,
            cut: Some(2000),
            ..reply
        });
        User::new().download(&hub, &[]);
        // That is more cuts than failures are allowed.
        let starts = Vec::from_iter((0..original(WEIGHTS).len()).step_by(2000));
        assert_eq!(hub.starts(WEIGHTS), starts, "{framing:?}");
    }
}

#[test]
fn a_cut_is_noticed_without_a_size_or_a_hash() {
    let hub = Server::new(|request| Reply {
        framing: Framing::Chunks,
        cut: request.gets(VOCABULARY).then_some(200),
        ..mirrored(request)
    });
    User::new().download(&hub, &[]);
    assert_eq!(hub.starts(VOCABULARY), [0, 200]);
}

#[test]
fn a_silent_server_is_asked_again() {
    let hub = hub_with(WEIGHTS, |request, reply| match request.repeat {
        0 => Reply {
            cut: Some(2000),
            stalls: true,
            ..reply
        },
        _ => reply,
    });
    User::new().download(&hub, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    assert_eq!(hub.starts(WEIGHTS), [0, 2000]);
}

/// Leaves the first 2,000 of these bytes as an unfinished download of the weights.
fn interrupted(bytes: Vec<u8>) -> User {
    let hub = hub_with(WEIGHTS, move |request, _| match request.repeat {
        0 => Reply {
            cut: Some(2000),
            ..Reply::new(200, &bytes[..])
        },
        _ => busy(),
    });
    let user = User::new();
    user.ask(&hub, &[]).refused(&["status 503", "try again"]);
    user.assert_lacks(WEIGHTS);
    user
}

#[test]
fn the_next_run_goes_on_with_a_cut_file() {
    let user = interrupted(original(WEIGHTS));
    user.ask(&hub_with(WEIGHTS, |_, _| Reply::new(200, PAGE)), &[])
        .refused(&["web page"]);
    let hub = Server::new(faithful);
    user.download(&hub, &[]);
    assert_eq!(
        (hub.starts(WEIGHTS), hub.starts(CONFIG)),
        (vec![2000], vec![])
    );
}

#[test]
fn a_file_starts_anew_if_its_start_was_wrong_or_the_server_knows_no_ranges() {
    let hub = Server::new(faithful);
    interrupted(vec![7; original(WEIGHTS).len()]).download(&hub, &[]);
    assert_eq!(hub.starts(WEIGHTS), [2000, 0]);

    let hub = hub_with(WEIGHTS, |_, _| Reply::new(200, original(WEIGHTS)));
    interrupted(original(WEIGHTS)).download(&hub, &[]);
    assert_eq!(hub.starts(WEIGHTS), [2000]);
}

#[test]
fn a_corrupt_file_is_not_cached() {
    for file in FILES {
        let (user, hub) = (
            User::new(),
            hub_with(file, move |_, _| Reply::new(200, corrupted(file))),
        );
        user.ask(&hub, &[])
            .refused(&[file, "does not match its hash"]);
        user.assert_lacks(file);
        assert_eq!(user.unfinished(), 0);
        user.download(&Server::new(faithful), &[]);
    }
}

#[test]
fn a_file_of_another_size_is_not_cached() {
    for (framing, size) in [(Framing::Length, 100), (Framing::Chunks, 1000)] {
        let hub = Server::new(move |request| match request.gets(VOCABULARY) {
            true => Reply {
                framing,
                ..Reply::new(200, vec![b'a'; size])
            },
            false => mirrored(request),
        });
        let user = User::new();
        user.ask(&hub, &[]).refused(&["vocab.txt", "wrong size"]);
        user.assert_lacks(VOCABULARY);
    }
}

#[test]
fn a_page_is_not_cached_even_without_a_size_or_a_hash() {
    let pages = FILES.map(|file| (file, PAGE, "web page"));
    let others = [CONFIG, WEIGHTS].map(|file| (file, "<p>Blocked</p>", "malformed"));
    for (file, page, reason) in pages.into_iter().chain(others) {
        let hub = Server::new(move |request| match request.gets(file) {
            true => Reply::new(200, page),
            false => Reply {
                framing: Framing::Chunks,
                ..mirrored(request)
            },
        });
        let user = User::new();
        user.ask(&hub, &[]).refused(&[file, reason]);
        user.assert_lacks(file);
        assert_eq!(user.unfinished(), 0);
        user.download(&Server::new(mirrored), &[]);
    }
}

#[test]
fn a_reply_without_a_commit_is_not_the_hubs() {
    for commit in ["", "../.."] {
        let hub = Server::new(move |_| Reply::new(200, PAGE).with("x-repo-commit", commit));
        let user = User::new();
        user.ask(&hub, &[]).refused(&["no commit", "proxy"]);
        assert!(!user.0.path("home").exists());
    }
}

#[test]
fn a_busy_server_is_given_the_time_that_it_asks_for() {
    for (status, name, value) in [
        (503, "retry-after", "1"),
        (429, "ratelimit", "\"api\";r=0;t=0"),
    ] {
        let asked = std::sync::OnceLock::new();
        let hub = Server::new(move |request| {
            match asked.get_or_init(Instant::now).elapsed() < Duration::from_secs(1) {
                true => Reply::new(status, "").with(name, value),
                false => faithful(request),
            }
        });
        User::new()
            .download(&hub, &[])
            .noted(&["trying again in 1.0 s"]);
        let requests = hub.requests();
        assert_eq!(
            requests
                .iter()
                .filter(|it| it.path.contains("/main/"))
                .count(),
            2
        );
    }
    let hub = hub_with(WEIGHTS, |request, reply| match request.repeat {
        0 => Reply::new(502, PAGE),
        _ => reply,
    });
    User::new()
        .download(&hub, &[])
        .noted(&["status 502", "in 0.5 s"]);
}

#[test]
fn retries_come_to_an_end() {
    let hub = Server::new(|_| busy());
    User::new().ask(&hub, &[]).refused(&["status 503"]);
    assert_eq!(hub.requests().len(), 6);

    let hub = Server::new(|_| Reply::new(429, "").with("retry-after", 3600));
    User::new()
        .ask(&hub, &[])
        .refused(&["status 429", "wait 3600 s"]);
    assert_eq!(hub.requests().len(), 1);
}
