// y = (x - mean) / √(variance + ε) ∘ gain + bias, along each row. Unless it is `centred`, the mean
// is taken to be 0, which makes it an RMS norm.
//
//   x, y        [rows, columns]
//   gain, bias  [columns]
//   stats       [rows] of (mean, 1 / √(variance + ε)), for the backward
# include "lib/rows.wgsl"

fn run(group: u32, thread: u32) {
    let at = dense(0u, params.rows, params.columns);
    let row = row_of(group, thread);

# if centred
    var sums = vec4f();
    {{ each_quad }} {
        sums += load_x(at, row, column);
    }
    let mean = row_sum(sums, thread) / f32(params.columns);
# else
    let mean = 0.0;
# endif

    // A second pass: the mean of squares less the squared mean would cancel.
    var squares = vec4f();
    {{ each_quad }} {
        let centred = within(column, load_x(at, row, column) - mean);
        squares += centred * centred;
    }
    let inverse = inverseSqrt(row_sum(squares, thread) / f32(params.columns) + params.epsilon);

    {{ each_quad }} {
        var value = (load_x(at, row, column) - mean) * inverse;
# if gain
        value = value * load_gain(at, 0u, column){{ " + load_bias(at, 0u, column)" if bias }};
# endif
        store_y(at, row, column, value);
    }
    if thread % LANES == 0u {
        store_stats(dense(0u, params.rows, 2u), row, 0u, vec4f(mean, inverse, 0.0, 0.0));
    }
}
