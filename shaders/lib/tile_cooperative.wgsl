// Tile products on cooperative matrices: f16 inputs, f32 sums, fragments of 8 × 8 or 16 × 16.
//
// The sums are cut into patches that hold one 4 × 4 block of every thread. The subgroups form a
// grid over a patch, and each owns the same fragments in all patches. Fragments have no element
// access, so `end` hands them to the threads through workgroup memory, a patch at a time.
# set patch_rows = 4 * row_threads
# set patch_columns = 4 * column_threads
# set workers = [threads // subgroup_width, 1] | max
# set grid_rows = [workers, patch_rows // fragment] | min
# set grid_columns = workers // grid_rows
# set down = patch_rows // fragment // grid_rows
# set across = patch_columns // fragment // grid_columns
# set fragment_type = "coop_mat" ~ fragment ~ "x" ~ fragment

// Rows are padded by 16 bytes, which spreads them over the banks and keeps them aligned.
var<workgroup> left_tile: array<f16, {{ rows * depth + 8 * [rows, depth] | max }}>;
var<workgroup> right_tile: array<f16, {{ columns * depth + 8 * [columns, depth] | max }}>;
var<workgroup> patch_sums: array<f32, {{ patch_rows * (patch_columns + 4) }}>;

# for form in forms
fn put_{{ form }}(row: u32, column: u32, quad: vec4f) {
    let halves = vec4<f16>(quad);
  # for i in range(4)
    {{ form | replace("_t", "") }}_tile[row * {{ forms[form][1] + 8 }}u + column + {{ i }}u] = halves[{{ i }}];
  # endfor
}
# endfor

// Where this subgroup's first fragment lies in a patch. If the driver chose narrower subgroups than
// its widest, the spare ones repeat the work of others.
fn fragment_row() -> u32 {
    return subgroup % {{ workers }}u / {{ grid_columns }}u * {{ down * fragment }}u;
}

fn fragment_column() -> u32 {
    return subgroup % {{ grid_columns }}u * {{ across * fragment }}u;
}

## The fragment of a tile that starts at (row, column) of the operand, whatever its form.
# macro load_fragment(form, role, row, column)
  # set pitch = forms[form][1] + 8
  # set tile = form | replace("_t", "") ~ "_tile"
  # if form is endingwith("_t")
coopLoad<{{ fragment_type }}<f16, {{ role }}>>(&{{ tile }}[({{ column }}) * {{ pitch }}u + {{ row }}], {{ pitch }}u)
  # else
coopLoadT<{{ fragment_type }}<f16, {{ role }}>>(&{{ tile }}[({{ row }}) * {{ pitch }}u + {{ column }}], {{ pitch }}u)
  # endif
# endmacro

# macro begin(sums)
  # for r in range(row_blocks * down)
    # for c in range(column_blocks * across)
    var {{ sums }}_{{ r }}_{{ c }} = {{ fragment_type }}<f32, C>();
    # endfor
  # endfor
# endmacro

# macro multiply(sums, left, right)
    for (var step = 0u; step < DEPTH; step += {{ fragment }}u) {
    # for c in range(column_blocks * across)
      # set column = "fragment_column() + " ~ (c // across * patch_columns + c % across * fragment) ~ "u"
        let right{{ c }} = {{ load_fragment(right, "B", "step", column) }};
    # endfor
    # for r in range(row_blocks * down)
      # set row = "fragment_row() + " ~ (r // down * patch_rows + r % down * fragment) ~ "u"
        let left{{ r }} = {{ load_fragment(left, "A", row, "step") }};
      # for c in range(column_blocks * across)
        {{ sums }}_{{ r }}_{{ c }} = coopMultiplyAdd(left{{ r }}, right{{ c }}, {{ sums }}_{{ r }}_{{ c }});
      # endfor
    # endfor
    }
# endmacro

fn patch_index(row: u32, column: u32) -> u32 {
    return row * {{ patch_columns + 4 }}u + column;
}

fn patch_quad(line: u32) -> vec4f {
    let at = patch_index(sum_row(line), sum_column(line));
    return vec4f(patch_sums[at], patch_sums[at + 1u], patch_sums[at + 2u], patch_sums[at + 3u]);
}

# macro end(sums)
    var {{ sums }} = Sums();
  # for block in range(row_blocks * column_blocks)
    workgroupBarrier();
    # for r in range(down)
      # for c in range(across)
    coopStoreT(
        {{ sums }}_{{ block // column_blocks * down + r }}_{{ block % column_blocks * across + c }},
        &patch_sums[patch_index(fragment_row() + {{ r * fragment }}u, fragment_column() + {{ c * fragment }}u)],
        {{ patch_columns + 4 }}u,
    );
      # endfor
    # endfor
    workgroupBarrier();
    # for line in range(4)
    {{ sums }}[{{ 4 * block + line }}] = patch_quad({{ line }}u);
    # endfor
  # endfor
# endmacro
