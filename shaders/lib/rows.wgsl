// For kernels that reduce along rows: LANES threads share a row, and take its quads in turn.
// Threads past the last row stay for the barriers; their loads and stores do nothing.
# include "lib/lanes.wgsl"

fn row_of(group: u32, thread: u32) -> u32 {
    return group * (THREADS / LANES) + thread / LANES;
}

// Zeros in the columns past the row's end.
fn within(column: u32, quad: vec4f) -> vec4f {
    return select(vec4f(), quad, quad_from(column) < vec4u(params.columns));
}

fn row_sum(own: vec4f, thread: u32) -> f32 {
    return sum4(sum_lanes(own, thread));
}

# set each_quad = "for (var column = 4u * (thread % LANES); column < params.columns; column += 4u * LANES)"
