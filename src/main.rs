//! The `wgpu-attn` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Without a desktop, Mesa's layer that orders adapters prints errors that are not ours.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started, so none can be reading the environment.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::run()
}
