//! Where requests go, and which of them carry the token.

use std::collections::BTreeSet;

use super::*;

/// The values of `Authorization` that a server saw, with "none" for a request without one.
fn tokens(server: &Server) -> Vec<String> {
    let token = |mut it: Request| it.headers.remove("authorization").unwrap_or("none".into());
    Vec::from_iter(BTreeSet::from_iter(
        server.requests().into_iter().map(token),
    ))
}

/// As the Hub does, it describes each file in a redirect: to a store for the weights, and within
/// itself for the rest.
fn redirecting_to(store: &Server) -> Server {
    let store = store.address.clone();
    Server::new(move |request| {
        let file = request.file();
        if request.path.starts_with("/cache/") || !FILES.contains(&file) {
            return stored(request);
        }
        let reply = match file {
            WEIGHTS => Reply::new(302, "Found")
                .with("location", format!("{store}/{file}"))
                .with("x-linked-size", original(file).len()),
            _ => Reply::new(307, "Found").with("location", format!("/cache/{file}")),
        };
        (reply.with("x-repo-commit", COMMIT)).with("x-linked-etag", format!("\"{}\"", etag(file)))
    })
}

#[test]
fn the_token_does_not_follow_a_redirect_to_another_port_and_a_range_does() {
    let store = Server::new(|request| Reply {
        cut: Some(10_000),
        ..stored(request).with("etag", "f".repeat(64))
    });
    let hub = redirecting_to(&store);
    User::new().download(&hub, &[("HF_TOKEN", "secret")]);
    assert_eq!(tokens(&hub), ["Bearer secret"]);
    assert_eq!(tokens(&store), ["none"]);
    assert_eq!(store.starts(WEIGHTS), [0, 10_000]);
}

#[test]
fn the_hash_in_a_redirect_is_checked() {
    let store = Server::new(|_| Reply::new(200, corrupted(WEIGHTS)));
    User::new()
        .ask(&redirecting_to(&store), &[])
        .refused(&["does not match its hash"]);
}

#[test]
fn the_commit_may_come_before_a_redirect_or_after_it() {
    let hub = Server::new(|request| match request.path.starts_with("/store/") {
        true => stored(request),
        false => Reply::new(307, "")
            .with("location", format!("/store{}", request.path))
            .with("x-repo-commit", COMMIT),
    });
    User::new().download(&hub, &[]);

    let hub = Server::new(faithful);
    let address = hub.address.clone();
    let moved =
        Server::new(move |it| Reply::new(308, "").with("location", address.clone() + &it.path));
    User::new().download(&moved, &[("HF_TOKEN", "secret")]);
    assert_eq!(tokens(&hub), ["none"]);
}

#[test]
fn redirects_come_to_an_end() {
    let hub = Server::new(|request| Reply::new(302, "").with("location", &request.path));
    User::new().ask(&hub, &[]).refused(&["redirects never end"]);
}

#[test]
fn the_token_is_found_where_python_finds_it() {
    let path = ("HF_TOKEN_PATH", "elsewhere");
    for (variables, expected) in [
        (&[][..], "Bearer at-home"),
        (&[path], "Bearer moved"),
        (&[path, ("HF_TOKEN", "set")], "Bearer set"),
        (&[("HF_TOKEN_PATH", "nowhere")], "none"),
        (&[("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")], "none"),
    ] {
        let (user, hub) = (User::new(), Server::new(faithful));
        user.0.write("home/token", "at-home\n");
        user.0.write("elsewhere", "moved\r\n");
        user.download(&hub, variables);
        assert_eq!(tokens(&hub), [expected]);
    }
}

#[test]
fn a_bad_setting_is_named_but_not_quoted() {
    for (name, value) in [("HF_TOKEN", "secret\nline"), ("HF_ENDPOINT", "secret")] {
        let ran = User::new().ask(&Server::new(faithful), &[(name, value)]);
        assert!(!ran.refused(&[name]).notes.contains("secret"));
    }
}

#[test]
fn a_proxy_is_used_unless_no_proxy_names_the_server() {
    for (exempt, is_used) in [
        ("example.com", true),
        ("example.com, 127.0.0.1", false),
        ("127.0.0.1:PORT", false),
        ("*", false),
    ] {
        let [hub, proxy] = [(); 2].map(|()| Server::new(faithful));
        let exempt = exempt.replace("PORT", hub.address.rsplit(':').next().unwrap());
        User::new().download(
            &hub,
            &[("HTTP_PROXY", &proxy.address), ("NO_PROXY", &exempt)],
        );
        let were_asked = [hub, proxy].map(|it| !it.requests().is_empty());
        assert_eq!(were_asked, [!is_used, is_used], "{exempt}");
    }
}
