// Rotary positions: y = x with columns c and c + pairs of each head turned by the row's position.
// Without `x`, it turns `y` in place.
//
//   x, y    [sequences, heads, rows, 2 · pairs], and after the last head `rest` columns, which are copied
//   angles  [positions, 2 · pairs]: cosines, and then sines
//
// A thread turns four pairs, or copies four columns. A row takes `across` threads.
# set load = "load_x" if x else "load_y"

// `strides` is (start, sequence, head, row).
fn part(strides: vec4u, sequence: u32, rows: vec2u, head: u32, first_column: u32, columns: u32) -> Matrix {
    let start = select((params.first_sequence + sequence) * strides.y, rows.x * strides.w, params.packed != 0u);
    return Matrix(strides.x + start + head * strides.z + first_column, strides.w, rows.y, columns);
}

fn run(group: u32, thread: u32) {
    let sequence = group / params.groups;
    let span = params.spans[sequence];
    // The first of them, and their number.
    let rows = select(span.zw, span.xy, params.has_queries != 0u);
    let index = group % params.groups * THREADS + thread;
    let row = index / params.across;
    if row >= rows.y {
        return;
    }
    let head_threads = (params.pairs + 3u) / 4u;
    let head = min(index % params.across / head_threads, params.heads);
    let column = 4u * (index % params.across - head * head_threads);
    if head == params.heads {
        let quad = {{ load }}(part(params.x, sequence, rows, head, 0u, params.rest), row, column);
        store_y(part(params.y, sequence, rows, head, 0u, params.rest), row, column, quad);
        return;
    }

    // A query before the first key sees nothing, so any position will do.
    let position = u32(max(i32(row) + select(0, i32(span.w) - i32(rows.y), params.ends_at_last_key != 0u), 0));
    let cosines = load_angles(dense(2u * position, 1u, params.pairs), 0u, column);
    let sines = params.sine_sign * load_angles(dense(2u * position + 1u, 1u, params.pairs), 0u, column);
    let a = {{ load }}(part(params.x, sequence, rows, head, 0u, params.pairs), row, column);
    let b = {{ load }}(part(params.x, sequence, rows, head, params.pairs, params.pairs), row, column);
    store_y(part(params.y, sequence, rows, head, 0u, params.pairs), row, column, a * cosines - b * sines);
    store_y(part(params.y, sequence, rows, head, params.pairs, params.pairs), row, column, b * cosines + a * sines);
}
