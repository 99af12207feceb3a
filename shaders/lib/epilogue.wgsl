// What follows a product: c = residual + dropout(activate(sum + bias)), or with `accumulate`, c += sum.
//
//   c, residual     [blocks, rows, columns]
//   pre_activation  [blocks, rows, columns]  what `activate` was given, for the backward
//   slope_at        [blocks, rows, columns]  in the backward: multiply by `slope` here, for `activate`
//   bias            [columns]
# include "lib/activation.wgsl"
# if dropout
  # include "lib/random.wgsl"
# endif

fn finish(block: u32, row: u32, column: u32, sum: vec4f) {
    let at = dense(block, params.rows, params.columns);
    var value = sum;
# if bias
    value += load_bias(dense(0u, 1u, params.columns), 0u, column);
# endif
# if pre_activation
    store_pre_activation(at, row, column, value);
# endif
# if slope_at
    value *= slope(load_slope_at(at, row, column));
# elif activation
    value = activate(value);
# endif
# if dropout
    value *= dropout_factors(block, vec4u(row), quad_from(column));
# endif
# if residual
    value += load_residual(at, row, column);
# endif
# if accumulate
    value += load_c(at, row, column);
# endif
    store_c(at, row, column, value);
}
