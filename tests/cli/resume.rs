//! Stopping a run, and going on with it.

use std::process::Child;

use super::*;

/// Long enough to be stopped on the way, with enough validation rows to have a best epoch.
const RUN: &str = "tickets.csv --validation 0.3 --epochs 600 --seed 5 --checkpoint-every 50";
const CHECKPOINT: &str = "broken/wgpu-attn.checkpoint";

/// A run into `broken` that has written a checkpoint.
fn under_way(desk: &Desk, more: &str) -> Child {
    started(
        desk,
        desk.command(&format!("train {RUN} {SMALL} --out broken {more}")),
    )
}

fn started(desk: &Desk, mut command: Command) -> Child {
    let mut child = command.spawn().unwrap();
    while !desk.path(CHECKPOINT).exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[track_caller]
fn assert_ends_as_if_unbroken(desk: &Desk, resume: &str) {
    desk.run(resume).succeeded().noted(&["Resuming after step"]);
    desk.train(&format!("{RUN} --out whole"));
    assert!(desk.weights("broken") == desk.weights("whole"));
    assert_eq!(desk.config("broken"), desk.config("whole"));
    assert_eq!(desk.files_in("broken"), desk.files_in("whole"));
}

#[test]
fn a_killed_run_goes_on_with_the_same_command() {
    let desk = Desk::new();
    kill(under_way(&desk, ""));
    assert_ends_as_if_unbroken(&desk, &format!("train {RUN} {SMALL} --out broken --resume"));
}

#[test]
fn a_killed_fine_tuning_ends_as_if_unbroken() {
    let desk = Desk::new();
    desk.copy("tests/fixtures/pretrained/roberta", "base");
    let train = "train tickets.csv --from base --freeze 1 --dropout 0.1 --validation 0.3 --epochs 100 --checkpoint-every 10";
    kill(started(
        &desk,
        desk.command(&format!("{train} --out broken")),
    ));
    desk.run(&format!("{train} --out whole")).succeeded();
    // The checkpoint has all that came from there.
    fs::remove_dir_all(desk.path("base")).unwrap();
    (desk.run("train --resume --out broken").succeeded()).noted(&["Resuming after step"]);
    assert!(desk.weights("broken") == desk.weights("whole"));
}

#[cfg(unix)]
fn send(child: &Child, signal: i32) {
    // SAFETY: it takes no address.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_the_options_are_remembered() {
    let desk = Desk::new();
    let child = under_way(&desk, "--report page.html");
    // Twice at once, as `timeout` sends it.
    (0..2).for_each(|_| send(&child, libc::SIGINT));
    let ran = Ran::from(child.wait_with_output().unwrap())
        .noted(&[r#"train --resume --out "broken" --report "page.html""#]);
    assert_eq!(ran.status, Some(130));
    assert_ends_as_if_unbroken(&desk, "train --resume --out broken");
    assert!(desk.path("broken.report.html").exists());
}

/// The status of a run that inherits this handling of a hang-up, and then loses its terminal.
#[cfg(unix)]
fn hung_up(desk: &Desk, handling: libc::sighandler_t) -> Option<i32> {
    use std::os::unix::process::CommandExt;

    let mut command = desk.command(&format!("train {RUN} {SMALL} --out broken"));
    // SAFETY: the closure makes one system call, which installs no code.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGHUP, handling);
            Ok(())
        })
    };
    let mut child = started(desk, command);
    drop((child.stdout.take(), child.stderr.take()));
    send(&child, libc::SIGHUP);
    child.wait().unwrap().code()
}

#[cfg(unix)]
#[test]
fn a_hang_up_saves_though_nothing_can_be_printed() {
    let desk = Desk::new();
    assert_eq!(hung_up(&desk, libc::SIG_DFL), Some(130));
    assert_ends_as_if_unbroken(&desk, "train --resume --out broken");
}

#[cfg(unix)]
#[test]
fn under_nohup_a_run_outlives_a_hang_up() {
    let desk = Desk::new();
    assert_eq!(hung_up(&desk, libc::SIG_IGN), Some(0));
    assert!(desk.path("broken/config.json").exists() && desk.path("broken.report.html").exists());
}

#[test]
fn changes_and_damage_are_refused_and_cost_no_checkpoint() {
    let desk = Desk::new();
    kill(under_way(&desk, ""));
    let (checkpoint, tickets) = (
        fs::read(desk.path(CHECKPOINT)).unwrap(),
        desk.read("tickets.csv"),
    );
    let resume = |more: &str| desk.run(&format!("train --resume --out broken {more}"));

    desk.run("train tickets.csv --out broken")
        .refused(&["--resume", "--overwrite"]);
    resume("--lr 0.1").refused(&["settings have changed"]);
    for (old, new) in [
        ("never arrived", "arrived never"),
        ("password,account", "password,billing"),
    ] {
        desk.write("changed.csv", tickets.replacen(old, new, 1));
        resume("changed.csv").refused(&["data has changed"]);
    }
    assert!(fs::read(desk.path(CHECKPOINT)).unwrap() == checkpoint);

    for kept in [0, 7, checkpoint.len() / 2] {
        desk.write(CHECKPOINT, &checkpoint[..kept]);
        resume("").refused(&["wgpu-attn.checkpoint", "damaged"]);
    }
}

#[test]
fn two_runs_cannot_share_a_folder() {
    let desk = Desk::new();
    let first = under_way(&desk, "--batch-size 1 --layers 8");
    let second = desk.run("train clean.csv --out broken --overwrite");
    kill(first);
    second.refused(&["another run"]);
}

#[test]
fn a_run_killed_before_its_first_checkpoint_starts_again() {
    let desk = Desk::new();
    desk.train("clean.csv --epochs 1 --out model --resume")
        .noted(&["first step"]);
    desk.run("train --resume --out nothing")
        .refused(&["no checkpoint"]);
}

#[test]
#[ignore = "needs a GPU adapter"]
fn a_run_on_one_tier_goes_on_without_a_gpu() {
    let desk = Desk::new();
    kill(under_way(&desk, "--device gpu --tier base"));
    (desk.run("train --resume --out broken").succeeded()).noted(&["CPU", "Resuming after step"]);
}
