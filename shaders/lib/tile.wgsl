// The product of two tiles in workgroup memory, which matmul and attention are built from:
//
//     sums[ROWS, COLUMNS] += left[ROWS, DEPTH] · right[DEPTH, COLUMNS]
//
// A team of threads owns the sums, and each member holds 4 × 4 blocks of them in registers. A tile
// keeps the orientation that it has in its buffer, so it comes in one of four forms: "left",
// "right", and their transposes "left_t" and "right_t". A product is
//
//     begin(sums); loop { barrier; stash(left); stash(right); barrier; multiply(sums) }; end(sums)
//
// `begin`, `multiply`, `end` and `put_FORM` come from one of the two files included last.
# set rows = 4 * row_threads * row_blocks
# set columns = 4 * column_threads * column_blocks
# set team_size = row_threads * column_threads
# set quads = 4 * row_blocks * column_blocks
# set forms = {"left": [rows, depth], "left_t": [depth, rows], "right": [depth, columns], "right_t": [columns, depth]}

const ROWS = {{ rows }}u;
const COLUMNS = {{ columns }}u;
const DEPTH = {{ depth }}u;
const TEAM_SIZE = {{ team_size }}u;

alias Sums = array<vec4f, {{ quads }}>;

var<private> team: u32;
var<private> member: u32;

fn join_team(thread: u32) {
    team = thread / TEAM_SIZE;
    member = thread % TEAM_SIZE;
}

// Where this thread's quad `i` of the sums lies in the tile. Its blocks are spread out, so that
// neighbouring threads touch neighbouring memory.
fn sum_row(i: u32) -> u32 {
    return 4u * (i / {{ 4 * column_blocks }}u * {{ row_threads }}u + member / {{ column_threads }}u) + i % 4u;
}

fn sum_column(i: u32) -> u32 {
    return 4u * (i / 4u % {{ column_blocks }}u * {{ column_threads }}u + member % {{ column_threads }}u);
}

## The row and column in a tile of this thread's share `i` of it.
# macro share(form, i, row="0u", column="0u")
  # set across = forms[form][1] // 4
  {{- row }} + (member + {{ i * team_size }}u) / {{ across }}u, {{ column }} + (member + {{ i * team_size }}u) % {{ across }}u * 4u{{ "" -}}
# endmacro

## This thread's share of the tile of `buffer` that starts at (row, column) of `matrix`.
# macro fetch(form, buffer, matrix, row, column)
array(
  # for i in range(forms[form][0] * forms[form][1] // 4 // team_size)
    load_{{ buffer }}({{ matrix }}, {{ share(form, i, row, column) }}),
  # endfor
)
# endmacro

## Writes what `fetch` gave to workgroup memory.
# macro stash(form, fetched)
  # for i in range(forms[form][0] * forms[form][1] // 4 // team_size)
    put_{{ form }}({{ share(form, i) }}, {{ fetched }}[{{ i }}]);
  # endfor
# endmacro

# include "lib/tile_cooperative.wgsl" if fragment else "lib/tile_registers.wgsl"
