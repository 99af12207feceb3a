## Stands before every kernel, which is then only its `run(group, thread)`. It declares the kernel's
## `params`, and a way to each buffer that the host's `Shader` binds. In a template, a buffer's name
## is true if it is bound, and `NAME.array` is its variable.
struct Params {
    header: Header,
    {{ param_fields }}
# if spans
    @align(16) spans: array<vec4u, {{ spans }}>,
# endif
}

// Kernels move quads: four columns from a multiple of 4. Outside the matrix, `load_NAME` gives
// zeros and `store_NAME` does nothing.
# for buffer in buffers if buffer.element in ["f32", "vec4f", "vec4h"]
# set name = buffer.name
# set is_scalar = buffer.element == "f32"
# set quad = "vec4f" if is_scalar else buffer.element
fn {{ name }}_inside(at: Matrix, row: u32, column: u32) -> vec4<bool> {
    return vec4(row < at.rows) & ({{ "quad_from" if is_scalar else "vec4u" }}(column) < vec4u(at.columns));
}

// The quad as it is stored, with anything in the columns that are not inside.
fn peek_{{ name }}(at: Matrix, row: u32, column: u32) -> {{ quad }} {
    let index = at.start + row * at.stride + column;
    let inside = {{ name }}_inside(at, row, column);
  # if buffer.access == "read_write"
    // Another thread may be writing element 0.
    var quad = {{ quad }}();
    # for i in range(4) if is_scalar
    if inside[{{ i }}] { quad[{{ i }}] = {{ buffer.array }}[index + {{ i }}u]; }
    # else
    if inside.x { quad = {{ buffer.array }}[index / 4u]; }
    # endfor
    return quad;
  # elif is_scalar
    // A tile's loads are many, and with a branch in each, SwiftShader compiles for minutes.
    let indices = select(vec4u(), quad_from(index), inside);
    return vec4f({{ buffer.array }}[indices.x], {{ buffer.array }}[indices.y], {{ buffer.array }}[indices.z], {{ buffer.array }}[indices.w]);
  # else
    return {{ buffer.array }}[select(0u, index / 4u, inside.x)];
  # endif
}

fn load_{{ name }}(at: Matrix, row: u32, column: u32) -> vec4f {
    return select(vec4f(), vec4f(peek_{{ name }}(at, row, column)), {{ name }}_inside(at, row, column));
}

  # if buffer.access == "read_write"
fn store_{{ name }}(at: Matrix, row: u32, column: u32, quad: vec4f) {
    let index = at.start + row * at.stride + column;
    let inside = {{ name }}_inside(at, row, column);
    # for i in range(4) if is_scalar
    if inside[{{ i }}] { {{ buffer.array }}[index + {{ i }}u] = quad[{{ i }}]; }
    # else
    if inside.x {
        {{ buffer.array }}[index / 4u] = {{ "narrow(quad)" if quad == "vec4h" else "quad" }};
      # if buffer.twin
        {{ buffer.twin }}[index / 4u] = narrow(quad);
      # endif
    }
    # endfor
}
  # endif
# endfor
