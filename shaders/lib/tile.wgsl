// The product of two slabs in workgroup memory, which matmul and attention are built from:
//
//     sums[ROWS, COLUMNS] += left[ROWS, DEPTH] · right[DEPTH, COLUMNS]
//
// Each thread holds 4 × 4 blocks of the sums. A slab keeps the orientation that it has in its buffer,
// so it comes in one of four forms: "left", "right", and their transposes "left_t" and "right_t".
// There is room for one on the right, and for as many on the left as the host gives. A product is
//
//     begin(sums); loop { stash; barrier; fetch the next; multiply(sums); barrier }; end(sums)
//
// and adds to what the sums held. `begin`, `multiply`, `end`, `put_FORM` and `left_t_quad` come from
// one of the two files included last.
# set rows = 4 * row_threads * row_blocks
# set columns = 4 * column_threads * column_blocks
# set quads = 4 * row_blocks * column_blocks
# set forms = {"left": [rows, depth], "left_t": [depth, rows], "right": [depth, columns], "right_t": [columns, depth]}

const ROWS = {{ rows }}u;
const COLUMNS = {{ columns }}u;
const DEPTH = {{ depth }}u;

alias Sums = array<vec4f, {{ quads }}>;

// Where a thread's quad `i` of the sums lies in the tile. Its blocks are spread out, so that
// neighbouring threads touch neighbouring memory.
fn sum_row(thread: u32, i: u32) -> u32 {
    return 4u * (thread / {{ column_threads }}u) + (i / {{ 4 * column_blocks }}u * {{ 4 * row_threads }}u + i % 4u);
}

fn sum_column(thread: u32, i: u32) -> u32 {
    return 4u * (thread % {{ column_threads }}u) + i / 4u % {{ column_blocks }}u * {{ 4 * column_threads }}u;
}

## Where this thread's share `i` of a slab lies, if the slab starts at (row, column).
# macro share(form, i, row="0u", column="0u")
  # set across = forms[form][1] // 4
  {{- row }} + thread / {{ across }}u + {{ i * threads // across }}u, {{ column }} + thread % {{ across }}u * 4u{{ "" -}}
# endmacro

## This thread's share of the slab of `buffer` that starts at (row, column) of `NAME_at`. Nothing uses
## the values until `stash`, so nothing waits for them.
# macro fetch(form, buffer, row, column)
array(
  # for i in range(forms[form][0] * forms[form][1] // 4 // threads)
    peek_{{ buffer.name }}({{ buffer.name }}_at, {{ share(form, i, row, column) }}),
  # endfor
)
# endmacro

## Mesa moves a load down to its first use, past the product that it should overlap. So this is a use,
## in a branch that is never taken.
# macro pin(form, fetched)
    if params.header.groups == 0u {
        var any_use = vec4f();
  # for i in range(forms[form][0] * forms[form][1] // 4 // threads)
        any_use += vec4f({{ fetched }}[{{ i }}]);
  # endfor
        put_{{ form }}(0u, 0u, 0u, Factors(any_use));
    }
# endmacro

## Writes what `fetch` gave to workgroup memory, with zeros outside the matrix.
# macro stash(form, buffer, row, column, fetched, slab="0u")
  # for i in range(forms[form][0] * forms[form][1] // 4 // threads)
    # set quad = fetched ~ "[" ~ i ~ "]"
    put_{{ form }}({{ slab }}, {{ share(form, i) }}, select(
        Factors(),
        {{ quad if buffer.element == "vec4h" else "factors(" ~ quad ~ ")" }},
        {{ buffer.name }}_inside({{ buffer.name }}_at, {{ share(form, i, row, column) }}),
    ));
  # endfor
# endmacro

# include "lib/tile_cooperative.wgsl" if fragment else "lib/tile_registers.wgsl"
