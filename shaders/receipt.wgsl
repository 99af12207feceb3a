// Ends every submit. The host does the same sum, so a ledger that agrees proves that all have run.

fn run(group: u32, thread: u32) {
    {{ ledger.array }}[0] = {{ ledger.array }}[0] * params.factor + params.serial;
}
