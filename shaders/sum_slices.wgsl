// Adds up the partial results of a reduction that was cut into slices, in a fixed order.
//
//   weight_slices  [slices, weights]  added to  weight  [weights]
//   bias_slices    [slices, biases]   added to  bias    [biases]

fn run(group: u32, thread: u32) {
    let column = 4u * (group * THREADS + thread);
# for name, length in [["weight", "params.weights"], ["bias", "params.biases"]] if name == "weight" or bias
    if column < {{ length }} {
        let at = dense(0u, params.slices, {{ length }});
        var total = load_{{ name }}(at, 0u, column);
        for (var slice = 0u; slice < params.slices; slice++) {
            total += load_{{ name }}_slices(at, slice, column);
        }
        store_{{ name }}(at, 0u, column, total);
    }
# endfor
}
