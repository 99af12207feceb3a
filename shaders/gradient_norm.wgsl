// Sums the squares of a gradient [any, columns]: each workgroup writes one part to `squares`.
// With `table`, only the listed rows count. With `before`, it also copies `control` there, for the
// update to read while it rewrites the original.
# include "lib/lanes.wgsl"
# include "lib/quads.wgsl"

fn run(group: u32, thread: u32) {
    var own = vec4f();
    for (var quad = group * THREADS + thread; place_of(quad).row < params.rows; quad += params.parts * THREADS) {
        let place = place_of(quad);
        let row = {{ "table[params.listed + place.row]" if table else "place.row" }};
        let value = load_gradient(dense(row, 1u, params.columns), 0u, place.column);
        own += value * value;
    }
    let total = sum4(sum_lanes(own, thread));
    if thread == 0u {
        {{ squares.array }}[group] = total;
# if before
        if group == 0u {
            {{ before.array }}[0] = {{ control.array }}[0];
        }
# endif
    }
}
