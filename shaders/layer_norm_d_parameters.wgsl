// d_gain = Σ d_y ∘ normalised x and d_bias = Σ d_y, over the rows.
//
// A workgroup takes a strip ACROSS quads wide, and goes down its slice of the rows DOWN at a time.
// A single slice is added to the gradients; of several, each gets a row of its own.
const ACROSS = {{ across }}u;
const DOWN = THREADS / ACROSS;

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let slice = group % params.slices;
    let column = 4u * (group / params.slices * ACROSS + thread % ACROSS);

    var sums = mat2x4f();
    for (var row = slice * DOWN + thread / ACROSS; row < params.rows; row += params.slices * DOWN) {
        let saved = load_stats(dense(0u, params.rows, 2u), row, 0u);
        let upstream = load_d_y(at, row, column);
        sums += mat2x4f(upstream * (load_x(at, row, column) - saved.x) * saved.y, upstream);
    }
    partial_sums[thread] = sums;
    workgroupBarrier();

    if thread < ACROSS {
# for other in range(across, threads, across)
        sums += partial_sums[thread + {{ other }}u];
# endfor
        let slices = dense(0u, params.slices, params.columns);
        store_d_gain(slices, slice, column, sums[0]{{ " + load_d_gain(slices, slice, column)" if accumulate }});
# if d_bias
        store_d_bias(slices, slice, column, sums[1]{{ " + load_d_bias(slices, slice, column)" if accumulate }});
# endif
    }
}
