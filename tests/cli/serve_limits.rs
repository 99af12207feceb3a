//! Whom `serve` answers, its limits, and how it ends. The queue's are tested beside it.

use std::net::TcpListener;

use super::serve_client::*;
use super::*;

const BODY: &str = r#"{"inputs": "My parcel never arrived"}"#;
const BODY_BYTES: usize = 2 << 20;

fn wait_for_a_seat(server: &Server) {
    let mut statuses = (0..6000).map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        server.get("/health").status
    });
    assert_eq!(statuses.find(|it| *it != 429), Some(200));
}

#[test]
fn a_key_guards_all_but_the_health_check() {
    let desk = desk_with_saved("text");
    let server = Server::start(Server::command(&desk, "").env(KEY_VARIABLE, "sesame"));
    let with = |given: &str| {
        let headers = format!(
            "Host: models.test\r\nContent-Type: application/json\r\nAuthorization: {given}\r\n"
        );
        server.request("POST /predict", &headers, BODY)
    };
    for wrong in [
        "",
        "sesame",
        "Bearer",
        "Bearer sesam",
        "Bearer sesame1",
        "Basic sesame",
    ] {
        assert!(
            with(wrong)
                .refused(401, "Bearer")
                .head
                .contains("www-authenticate: Bearer")
        );
    }
    assert_eq!(
        [with("Bearer sesame").status, with("bearer sesame").status],
        [200, 200]
    );
    server.get("/info").refused(401, "key");
    assert_eq!(server.get("/health").status, 200);
}

#[test]
fn without_a_key_what_a_web_page_can_send_is_refused() {
    let desk = desk_with_saved("text");
    let server = Server::on(&desk, "");
    let info =
        |server: &Server, host: &str| server.request("GET /info", &format!("Host: {host}\r\n"), "");
    for host in ["LOCALHOST:80", "127.0.0.1:3000", "[::1]:3000"] {
        assert_eq!(info(&server, host).status, 200);
    }
    for host in [
        "page.test",
        "localhost.page.test:3000",
        "127.0.0.1.page.test",
        "",
    ] {
        info(&server, host).refused(403, "Host");
    }
    for headers in ["", "Content-Type: text/plain; application/json\r\n"] {
        (server.request("POST /predict", headers, BODY)).refused(415, "application/json");
    }
    let preflight = server.request("OPTIONS /predict", "Origin: http://page.test\r\n", "");
    assert!(
        !preflight
            .refused(405, "POST")
            .head
            .contains("access-control")
    );
    assert_eq!(
        info(&Server::on(&desk, "--no-key"), "page.test").status,
        200
    );
}

#[test]
fn it_does_not_start_unguarded_or_where_it_cannot_work() {
    // Without a model, none of these could serve even if its guard failed.
    let desk = Desk::new();
    let mut open = desk.command("serve model --port 0 --host 0.0.0.0");
    Ran::from(open.env_remove(KEY_VARIABLE).output().unwrap()).refused(&[KEY_VARIABLE, "--no-key"]);
    (desk.run_with(KEY_VARIABLE, " ", "serve model --port 0")).refused(&["not empty"]);
    (desk.run_with(KEY_VARIABLE, "a", "serve model --port 0 --no-key")).refused(&["keep one"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    (desk.run(&format!("serve model --port {port}"))).refused(&["another --port"]);
}

#[test]
fn each_size_is_taken_up_to_its_limit_and_refused_past_it() {
    let desk = desk_with_saved("text");
    let server = Server::on(&desk, "");
    let padded = |bytes: usize| BODY.to_owned() + &" ".repeat(bytes - BODY.len());
    let post = |bytes| server.request("POST /predict", USUAL_HEADERS, &padded(bytes));
    assert_eq!(post(BODY_BYTES).status, 200);
    post(BODY_BYTES + 1).refused(413, "2097152 bytes");
    // More than the system's buffers hold, from a client that sends all before it reads.
    post(10 * BODY_BYTES).refused(413, "bytes");
    let mut announcing = server.connect();
    announcing.send_head("POST /predict", USUAL_HEADERS, 1 << 30);
    announcing.reply().refused(413, "bytes");
    let (mut chunked, size) = (server.connect(), BODY_BYTES + 1);
    chunked.send(&format!(
        "POST /predict HTTP/1.1\r\n{USUAL_HEADERS}Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n{}",
        padded(size)
    ));
    chunked.reply().refused(413, "bytes");

    assert_eq!(
        server
            .predict(json!(vec![["a"]; 256]))
            .as_array()
            .unwrap()
            .len(),
        256
    );
    (server.post(json!({"inputs": vec![["a"]; 257]}))).refused(413, "may have 256");
    let header = |bytes| server.request("GET /info", &format!("X: {}\r\n", "x".repeat(bytes)), "");
    assert_eq!([header(16_000).status, header(16_384).status], [200, 431]);
}

#[test]
fn a_connection_past_the_limit_is_told_to_come_again() {
    let desk = desk_with_saved("text");
    let server = Server::on(&desk, "--max-connections 2 --timeout 600");
    let mut seated = vec![server.connect(), server.connect()];
    let refusal = server.get("/health").refused(429, "connections");
    assert!(refusal.head.contains("retry-after: 1"));
    for _ in 0..2 {
        seated[0].send_head("GET /health", "", 0);
        assert_eq!(seated[0].reply().status, 200);
    }
    seated.pop();
    wait_for_a_seat(&server);
}

#[test]
fn slow_clients_time_out() {
    let desk = desk_with_saved("text");
    let mut config = desk.config("model");
    config["labels"] = json!(["a".repeat(32_000), "b".repeat(32_000)]);
    desk.write("model/config.json", config.to_string());
    let server = Server::on(&desk, "--timeout 1");
    let [mut silent, mut in_headers, mut in_body] = [(); 3].map(|()| server.connect());
    in_headers.send("POST /predict HTTP/1.1\r\nHost: loc");
    in_body.send_head("POST /predict", USUAL_HEADERS, BODY.len());
    in_body.send(&BODY[..10]);

    // Its answer of 16 MB does not fit the system's buffers.
    let narrow = Server::on(&desk, "--timeout 1 --max-connections 1");
    let (mut reader, body) = (
        narrow.connect(),
        json!({"inputs": vec![["a"]; 256]}).to_string(),
    );
    reader.send_head("POST /predict", USUAL_HEADERS, body.len());
    reader.send(&body);
    let (_, length) = reader.head();
    wait_for_a_seat(&narrow);
    assert!(reader.rest() < length);

    in_body.reply().refused(408, "slowly");
    assert_eq!([silent.rest(), in_headers.rest(), in_body.rest()], [0; 3]);
}

#[cfg(unix)]
#[test]
fn a_signal_ends_it_after_the_accepted_requests_and_no_text_is_logged() {
    use std::io::{BufRead, BufReader, Read};

    for signal in [libc::SIGTERM, libc::SIGINT] {
        let desk = desk_with_saved("text");
        let mut server = Server::on(&desk, "--timeout 600");
        (server.post(json!({"inputs": "parcel", "truncate": "parcel"}))).refused(422, "boolean");
        let (mut idle, mut accepted) = (server.connect(), server.connect());
        let headers = format!("{USUAL_HEADERS}Expect: 100-continue\r\n");
        accepted.send_head("POST /predict", &headers, BODY.len());
        assert_eq!(accepted.reply().status, 100);

        // SAFETY: it takes no pointer, and the process is this test's child.
        assert_eq!(unsafe { libc::kill(server.child.id() as i32, signal) }, 0);
        let (mut stderr, mut notes) = (
            BufReader::new(server.child.stderr.take().unwrap()),
            String::new(),
        );
        while !notes.contains("Stopping") {
            assert!(stderr.read_line(&mut notes).unwrap() > 0, "{notes}");
        }
        assert_eq!(idle.rest(), 0);
        accepted.send(BODY);
        assert_eq!(accepted.reply().json()[0]["label"], "delivery");
        drop((idle, accepted));
        assert_eq!(server.child.wait().unwrap().code(), Some(0));
        stderr.read_to_string(&mut notes).unwrap();
        (server
            .child
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut notes))
        .unwrap();
        assert!(!notes.contains("parcel"), "{notes}");
    }
}
