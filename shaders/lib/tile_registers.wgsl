// Tile products in f32, by fused multiply-adds on 4 × 4 blocks.

alias Factors = vec4f;

fn factors(quad: vec4f) -> Factors {
    return quad;
}

# for side, pitch in [["left", left_pitch], ["right", right_pitch]]
// Quad `line` of a block, `deep` blocks into the depth and `wide` blocks across it. Blocks that
// neighbouring threads read lie side by side, and the odd pitch spreads writes over the banks.
fn {{ side }}_slot(slab: u32, line: u32, deep: u32, wide: u32) -> u32 {
    return (deep * {{ pitch }}u + wide) + (slab * DEPTH + line * (DEPTH / 4u)) * {{ pitch }}u;
}

  # for form in [side, side ~ "_t"]
fn put_{{ form }}(slab: u32, row: u32, column: u32, quad: Factors) {
    # if form in ["left", "right_t"]
    {{ side }}_slabs[{{ side }}_slot(slab, row % 4u, column / 4u, row / 4u)] = quad;
    # else
    {{ side }}_slabs[{{ side }}_slot(slab, row % 4u, row / 4u, column / 4u)] = quad;
    # endif
}
  # endfor
# endfor

fn left_t_quad(row: u32, column: u32) -> vec4f {
    return left_slabs[left_slot(0u, row % 4u, row / 4u, column / 4u)];
}

## The sums are in registers throughout.
# macro begin(sums)
# endmacro

# macro end(sums)
# endmacro

# macro read_left(r, line)
    let left{{ r }}_{{ line }} = left_slabs[left_at + left_slot(0u, {{ line }}u, 0u, {{ r * row_threads }}u)];
# endmacro

# macro read_right(c, line)
    let right{{ c }}_{{ line }} = right_slabs[right_at + right_slot(0u, {{ line }}u, 0u, {{ c * column_threads }}u)];
# endmacro

## Term `k` of one line of block (r, c). Transposing in registers is free.
# macro term(sums, left, right, r, c, line, k)
  # set sum = sums ~ "[" ~ (4 * (r * column_blocks + c) + line) ~ "]"
  # set factor = "left" ~ r ~ "_" ~ (line ~ "[" ~ k ~ "]" if left == "left" else k ~ "[" ~ line ~ "]")
  # set name = "right" ~ c ~ "_"
  # if right == "right"
    {{ sum }} = fma(vec4f({{ factor }}), {{ name }}{{ k }}, {{ sum }});
  # else
    {{ sum }} = fma(vec4f({{ factor }}), vec4f({{ name }}0[{{ k }}], {{ name }}1[{{ k }}], {{ name }}2[{{ k }}], {{ name }}3[{{ k }}]), {{ sum }});
  # endif
# endmacro

## Multiplies the first `live` of the depth, at least 1; the rest holds zeros. A bound that is known only at run time
## also keeps the loop rolled: unrolled, compilers gather its reads at the top and run out of registers.
## Each quad is read as late as it can be, and every sum takes its terms in order.
# macro multiply(sums, left, right, live, slab="0u")
{
    var left_at = left_slot({{ slab }}, 0u, 0u, thread / {{ column_threads }}u);
    var right_at = thread % {{ column_threads }}u;
    var steps = (min({{ live }}, DEPTH) + 3u) / 4u;
    loop {
  # for c in range(column_blocks) if [left, right] != ["left_t", "right"]
    # for line in range(4)
      {{ read_right(c, line) }}
    # endfor
  # endfor
  # for outer in range(4)
    # for c in range(column_blocks) if [left, right] == ["left_t", "right"]
      {{ read_right(c, outer) }}
    # endfor
    # for r in range(row_blocks)
      {{ read_left(r, outer) }}
      # for inner in range(4)
        # for c in range(column_blocks)
      {{ term(sums, left, right, r, c, outer, inner) if left == "left" else term(sums, left, right, r, c, inner, outer) }}
        # endfor
      # endfor
    # endfor
  # endfor
        continuing {
            left_at += {{ left_pitch }}u;
            right_at += {{ right_pitch }}u;
            steps--;
            break if steps == 0u;
        }
    }
}
# endmacro
