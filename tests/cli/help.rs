//! Help and shell completions. The examples in the help are parsed by a test beside them.

use super::*;

#[test]
fn help_ends_with_examples() {
    let desk = Desk::new();
    for command in [
        "demo", "train", "eval", "audit", "predict", "explain", "check",
    ] {
        let help = desk.run(&format!("{command} --help")).succeeded().results;
        assert!(
            help.contains(&format!("Examples:\n  wgpu-attn {command}")),
            "{help}"
        );
    }
}

#[test]
fn completions_know_the_commands_and_their_options() {
    let desk = Desk::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = desk
            .run(&format!("completions {shell}"))
            .succeeded()
            .results;
        assert!(
            script.contains("explain") && script.contains("label-smoothing"),
            "{shell}"
        );
    }
    desk.run("completions tcsh").refused(&["tcsh", "bash"]);
}

#[cfg(target_os = "linux")]
#[test]
fn bash_completes_an_option() {
    let script = Desk::new().run("completions bash").succeeded().results;
    let trial = r#"source /dev/stdin; COMP_WORDS=(wgpu-attn explain --sv); COMP_CWORD=2
        function=$(complete -p wgpu-attn | sed 's/.*-F \([^ ]*\).*/\1/')
        $function wgpu-attn --sv explain; echo "${COMPREPLY[@]}""#;
    let mut bash = Command::new("bash");
    let mut bash = bash
        .args(["-c", trial])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    bash.stdin
        .take()
        .unwrap()
        .write_all(script.as_bytes())
        .unwrap();
    assert_eq!(bash.wait_with_output().unwrap().stdout, b"--svg\n");
}
