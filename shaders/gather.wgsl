// y = addend + a sparse matrix · x: each row is a weighted sum of chosen rows of x. Embedding,
// broadcasts and pooling are all this, and their backward is this with the matrix transposed.
//
//   x          [sources, columns]
//   y, addend  [rows, columns]
//   table      at `starts`, each row's first term; at `terms`, pairs of a source row and a weight
//
// With `scatter`, row i is instead added to the row of y that `table` lists at `targets + i`.
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    let place = place_of(group * THREADS + thread);
    if place.row >= params.rows {
        return;
    }
    let row = {{ "table[params.targets + place.row]" if scatter else "place.row" }};
    let y_at = dense(row, 1u, params.columns);

    var total = vec4f();
    let end = table[params.starts + place.row + 1u];
    for (var term = table[params.starts + place.row]; term < end; term++) {
        let source = dense(table[params.terms + 2u * term], 1u, params.columns);
        total += bitcast<f32>(table[params.terms + 2u * term + 1u]) * load_x(source, 0u, place.column);
    }
# if scatter or addend
    total += load_{{ "y" if scatter else "addend" }}(y_at, 0u, place.column);
# endif
    store_y(y_at, 0u, place.column, total);
}
