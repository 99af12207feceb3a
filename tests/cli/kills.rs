//! Kills `train --overwrite` after each of its file operations in turn, by stepping through its system calls.
#![cfg(target_os = "linux")]

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::ptr::null_mut;

use wgpu_attn::model::Model;

use super::*;

const OURS: &str = "clean.csv --dim 16 --heads 2";
const TRANSFORMERS: &str = "clean.csv --from base";
const MODEL: &str = "runs/model";

/// Each path within a folder, and whether it has any bytes yet.
fn listing(folder: &Path) -> BTreeSet<(PathBuf, bool)> {
    let mut all = BTreeSet::new();
    for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
        if path.is_dir() {
            all.extend(listing(&path));
        }
        let has_bytes = path.is_file() && path.metadata().unwrap().len() > 0;
        all.insert((path, has_bytes));
    }
    all
}

/// Kills a command once it has changed the folder `runs` so many times. It says whether it came that far.
#[expect(clippy::zombie_processes, reason = "`waitpid` waits for it")]
fn killed_after(desk: &Desk, line: &str, mut changes: usize) -> bool {
    // SAFETY: the requests that are made here take no address.
    let trace = |request, id: i32| unsafe {
        match libc::ptrace(request, id, null_mut::<u8>(), null_mut::<u8>()) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        }
    };
    let mut command = desk.command(line);
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(move || trace(libc::PTRACE_TRACEME, 0)) };
    let mut child = command.env("RAYON_NUM_THREADS", "1").spawn().unwrap();
    let (id, mut before, mut status) = (child.id() as i32, listing(&desk.path("runs")), 0);
    loop {
        // SAFETY: `status` outlives the call.
        assert_eq!(unsafe { libc::waitpid(id, &mut status, 0) }, id);
        if !libc::WIFSTOPPED(status) {
            assert_eq!(status, if changes == 0 { libc::SIGKILL } else { 0 });
            return changes == 0;
        }
        let now = listing(&desk.path("runs"));
        changes -= usize::from(now != before);
        before = now;
        match changes {
            0 => child.kill().unwrap(),
            _ => trace(libc::PTRACE_SYSCALL, id).unwrap(),
        }
    }
}

fn assert_no_kill_loses_the_model(old: &str, new: &str) {
    let desk = Desk::new();
    desk.copy("tests/fixtures/pretrained/bert", "base");
    let new = format!("train {new} --epochs 1 --seed 1 --checkpoint-every 1");
    for (line, out) in [(&format!("train {old} --epochs 1"), "old"), (&new, "new")] {
        desk.write(&format!("{out}/notes.txt"), "mine");
        desk.run(&format!("{line} --out {out}")).succeeded();
    }
    let load = |folder| Model::load(&desk.path(folder)).unwrap();
    let (models, overwrite) = (
        ["old", "new"].map(load),
        format!("{new} --out {MODEL} --overwrite"),
    );

    let mut found = Vec::new();
    'kills: for changes in 1.. {
        for resumes in [false, true] {
            let _ = fs::remove_dir_all(desk.path("runs"));
            desk.copy(desk.path("old").to_str().unwrap(), MODEL);
            if !killed_after(&desk, &overwrite, changes) {
                break 'kills;
            }
            let model = load(MODEL);
            found.push(models.iter().position(|it| *it == model).unwrap());

            // Another program looks only at the folder itself, and must not find the files of both.
            let is_from = |source: &str| {
                let file = |folder: &str, name| fs::read(desk.path(folder).join(name)).ok();
                let mut names = Model::FILES.into_iter();
                names.all(|it| file(MODEL, it).is_none() || file(MODEL, it) == file(source, it))
            };
            assert!(is_from("old") || is_from("new"), "{changes}");

            let has_checkpoint = desk.path(MODEL).join("wgpu-attn.checkpoint").exists();
            let resume = format!("train --resume --out {MODEL}");
            if resumes && !has_checkpoint {
                desk.run(&resume).refused(&["nothing to resume"]);
                assert!(load(MODEL) == model, "{changes}");
                continue;
            }
            desk.run(if resumes { &resume } else { &overwrite })
                .succeeded();
            assert!(load(MODEL) == models[1], "{changes}");
            assert_eq!(desk.files_in(MODEL), desk.files_in("new"));
            assert_eq!(desk.read(&format!("{MODEL}/notes.txt")), "mine");
        }
    }
    // The old model up to one moment, and the new one ever after.
    assert!(found.is_sorted() && found.len() > 40, "{found:?}");
    assert_eq!([found[0], found[found.len() - 1]], [0, 1]);
}

#[test]
fn our_layout_over_itself() {
    assert_no_kill_loses_the_model("tickets.csv --dim 8", OURS);
}

#[test]
fn our_layout_over_that_of_transformers() {
    assert_no_kill_loses_the_model(TRANSFORMERS, OURS);
}

#[test]
fn the_layout_of_transformers_over_ours() {
    assert_no_kill_loses_the_model(OURS, TRANSFORMERS);
}

#[test]
fn a_run_that_is_being_overwritten_is_never_resumed() {
    let desk = Desk::new();
    // The first change only takes the lock.
    for changes in [2, 3] {
        desk.copy("tests/models/checkpoint", MODEL);
        let overwrite = format!("train {OURS} --epochs 1 --out {MODEL} --overwrite");
        assert!(killed_after(&desk, &overwrite, changes));
        desk.run(&format!("train --resume --out {MODEL}"))
            .refused(&["no checkpoint"]);
        assert_eq!(desk.files_in(MODEL), [""; 0]);
    }
}
