// sum = a + b, or without b, sum += a. All are [length].

fn run(group: u32, thread: u32) {
    let at = dense(0u, 1u, params.length);
    let column = 4u * (group * THREADS + thread);
    store_sum(at, 0u, column, load_a(at, 0u, column) + load_{{ "b" if b else "sum" }}(at, 0u, column));
}
