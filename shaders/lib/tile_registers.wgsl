// Tile products in f32, by fused multiply-adds on 4 × 4 blocks.

# for side, extent in [["left", rows], ["right", columns]]
  # set pitch = extent // 4 + 1
var<workgroup> {{ side }}_tile: array<vec4f, {{ teams * depth * pitch }}>;

// Quad `line` of a block, `deep` blocks into the depth and `wide` blocks across it. Blocks that
// neighbouring threads read lie side by side, and the odd pitch spreads writes over the banks.
fn {{ side }}_slot(line: u32, deep: u32, wide: u32) -> u32 {
    return (team * DEPTH + line * (DEPTH / 4u) + deep) * {{ pitch }}u + wide;
}

  # for form in [side, side ~ "_t"]
fn put_{{ form }}(row: u32, column: u32, quad: vec4f) {
    # if form in ["left", "right_t"]
    {{ side }}_tile[{{ side }}_slot(row % 4u, column / 4u, row / 4u)] = quad;
    # else
    {{ side }}_tile[{{ side }}_slot(row % 4u, row / 4u, column / 4u)] = quad;
    # endif
}

// A block as the product needs it, row by row. Transposing in registers is free.
fn {{ form }}_block(deep: u32, wide: u32) -> mat4x4f {
    return {{ "transpose" if form != side }}(mat4x4f(
    # for line in range(4)
        {{ side }}_tile[{{ side }}_slot({{ line }}u, deep, wide)],
    # endfor
    ));
}
  # endfor
# endfor

// sum + row · block
fn multiply_add(sum: vec4f, row: vec4f, block: mat4x4f) -> vec4f {
    return fma(row.wwww, block[3], fma(row.zzzz, block[2], fma(row.yyyy, block[1], fma(row.xxxx, block[0], sum))));
}

# macro begin(sums)
    var {{ sums }} = Sums();
# endmacro

# macro multiply(sums, left, right)
  # for deep in range(depth // 4)
    {
    # for c in range(column_blocks)
        let right{{ c }} = {{ right }}_block({{ deep }}u, sum_column({{ 4 * c }}u) / 4u);
    # endfor
    # for r in range(row_blocks)
        let left{{ r }} = {{ left }}_block({{ deep }}u, sum_row({{ 4 * r * column_blocks }}u) / 4u);
      # for c in range(column_blocks)
        # for line in range(4)
          # set sum = sums ~ "[" ~ (4 * (r * column_blocks + c) + line) ~ "]"
        {{ sum }} = multiply_add({{ sum }}, left{{ r }}[{{ line }}], right{{ c }});
        # endfor
      # endfor
    # endfor
    }
  # endfor
# endmacro

## The sums are in registers already.
# macro end(sums)
# endmacro
