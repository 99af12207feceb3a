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

alias Factors = vec4h;

fn factors(quad: vec4f) -> Factors {
    return narrow(quad);
}

// Rows are padded by 16 bytes, which spreads them over the banks and keeps them aligned.
# for form in forms
fn {{ form }}_slot(slab: u32, row: u32, column: u32) -> u32 {
    return (slab * {{ forms[form][0] }}u + row) * {{ forms[form][1] + 8 }}u + column;
}

fn put_{{ form }}(slab: u32, row: u32, column: u32, quad: Factors) {
  # for i in range(4)
    {{ form | replace("_t", "") }}_halves[{{ form }}_slot(slab, row, column) + {{ i }}u] = quad[{{ i }}];
  # endfor
}
# endfor

fn left_t_quad(row: u32, column: u32) -> vec4f {
    let at = left_t_slot(0u, row, column);
    return vec4f(vec4h(left_halves[at], left_halves[at + 1u], left_halves[at + 2u], left_halves[at + 3u]));
}

// Where this subgroup's first fragment lies in a patch. If the driver chose narrower subgroups than
// its widest, the spare ones repeat the work of others.
fn fragment_row() -> u32 {
    return subgroup % {{ workers }}u / {{ grid_columns }}u * {{ down * fragment }}u;
}

fn fragment_column() -> u32 {
    return subgroup % {{ grid_columns }}u * {{ across * fragment }}u;
}

## The fragment of a slab that starts at (row, column) of the operand, whatever its form.
# macro load_fragment(form, role, slab, row, column)
  # set pitch = forms[form][1] + 8
  # set slabs = form | replace("_t", "") ~ "_halves"
  # if form is endingwith("_t")
coopLoad<{{ fragment_type }}<f16, {{ role }}>>(&{{ slabs }}[{{ form }}_slot({{ slab }}, {{ column }}, {{ row }})], {{ pitch }}u)
  # else
coopLoadT<{{ fragment_type }}<f16, {{ role }}>>(&{{ slabs }}[{{ form }}_slot({{ slab }}, {{ row }}, {{ column }})], {{ pitch }}u)
  # endif
# endmacro

# macro begin(sums)
  # for r in range(row_blocks * down)
    # for c in range(column_blocks * across)
    var {{ sums }}_{{ r }}_{{ c }} = {{ fragment_type }}<f32, C>();
    # endfor
  # endfor
# endmacro

# macro multiply(sums, left, right, live, slab="0u")
    for (var step = 0u; step < min({{ live }}, DEPTH); step += {{ fragment }}u) {
    # for c in range(column_blocks * across)
      # set column = "fragment_column() + " ~ (c // across * patch_columns + c % across * fragment) ~ "u"
        let right{{ c }} = {{ load_fragment(right, "B", "0u", "step", column) }};
    # endfor
    # for r in range(row_blocks * down)
      # set row = "fragment_row() + " ~ (r // down * patch_rows + r % down * fragment) ~ "u"
        let left{{ r }} = {{ load_fragment(left, "A", slab, row, "step") }};
      # for c in range(column_blocks * across)
        {{ sums }}_{{ r }}_{{ c }} = coopMultiplyAdd(left{{ r }}, right{{ c }}, {{ sums }}_{{ r }}_{{ c }});
      # endfor
    # endfor
    }
# endmacro

fn patch_index(row: u32, column: u32) -> u32 {
    return row * {{ patch_columns + 4 }}u + column;
}

// Fragments need full subgroups. Should a driver not fill them for some kernel, its sums are NaN.
fn patch_quad(thread: u32, line: u32) -> vec4f {
    let at = patch_index(sum_row(thread, line), sum_column(thread, line));
    let quad = vec4f(patch_sums[at], patch_sums[at + 1u], patch_sums[at + 2u], patch_sums[at + 3u]);
    return select(quad, vec4f(params.header.nan), subgroup_size == 1u);
}

# macro end(sums)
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
    {{ sums }}[{{ 4 * block + line }}] += patch_quad(thread, {{ line }}u);
    # endfor
  # endfor
# endmacro
