// d_gain = Σ d_y ∘ normalised x and d_bias = Σ d_y, over the rows.
//
// LANES threads share a quad of columns, and take a slice's rows in turn. With `accumulate` there
// is one slice, which is added to the gradients; otherwise each slice gets a row of its own.
# include "lib/lanes.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let slice = group % params.slices;
    let column = 4u * (group / params.slices * (THREADS / LANES) + thread / LANES);

    var gain = vec4f();
    var bias = vec4f();
    for (var row = slice * LANES + thread % LANES; row < params.rows; row += params.slices * LANES) {
        let saved = load_stats(dense(0u, params.rows, 2u), row, 0u);
        let upstream = load_d_y(at, row, column);
        gain += upstream * (load_x(at, row, column) - saved.x) * saved.y;
        bias += upstream;
    }
    gain = sum_lanes(gain, thread);
    bias = sum_lanes(bias, thread);

    if thread % LANES == 0u {
        let slices = dense(0u, params.slices, params.columns);
# if accumulate
        gain += load_d_gain(slices, slice, column);
        bias += load_d_bias(slices, slice, column);
# endif
        store_d_gain(slices, slice, column, gain);
        store_d_bias(slices, slice, column, bias);
    }
}
