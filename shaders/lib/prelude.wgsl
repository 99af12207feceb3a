## Stands before every kernel. It declares what the host's `Shader` binds, and calls the kernel's
## `run(group, thread)`. Lines that start with `#` and text in double braces are MiniJinja.
# if fragment
enable f16;
enable wgpu_cooperative_matrix;
# endif

const THREADS = {{ threads }}u;
const LOWEST = -0x1.fffffep+127f;

struct Params {
    // A long grid is cut into several dispatches; this one starts here.
    @size(16) first_group: u32,
    {{ param_fields }}
# if spans
    @align(16) spans: array<vec4u, {{ spans }}>,
# endif
}
@group(0) @binding(0) var<uniform> params: Params;

# if table
// This step's indices and labels. `params` says where the kernel's own begin.
@group(2) @binding(0) var<storage, read> table: array<u32>;
# endif

// Where a row-major matrix lies in its buffer, in elements.
struct Matrix {
    start: u32,
    stride: u32,
    rows: u32,
    columns: u32,
}

// Matrix number `block` of several that lie end to end.
fn dense(block: u32, rows: u32, columns: u32) -> Matrix {
    return Matrix(block * rows * columns, columns, rows, columns);
}

fn quad_from(first: u32) -> vec4u {
    return first + vec4u(0u, 1u, 2u, 3u);
}

fn sum4(quad: vec4f) -> f32 {
    return (quad.x + quad.y) + (quad.z + quad.w);
}

fn max4(quad: vec4f) -> f32 {
    return max(max(quad.x, quad.y), max(quad.z, quad.w));
}

// By its bits, because compilers remove `x != x`.
fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7f800000u) != 0x7f800000u;
}

// exp(x) for x <= 0, without trusting the driver far below that.
fn decay(x: vec4f) -> vec4f {
    return select(exp(x), vec4f(), x < vec4f(-87.0));
}

// Kernels move quads: four columns from a multiple of 4. Outside the matrix, `load_NAME` gives
// zeros and `store_NAME` does nothing.
# for buffer in buffers
# set name = buffer.name
@group(1) @binding({{ loop.index0 }})
var<storage, {{ buffer.access }}> {{ name }}: array<{{ buffer.element }}>;

# if buffer.element in ["f32", "vec4f"]
fn {{ name }}_or_zero(index: u32, inside: bool) -> {{ buffer.element }} {
  # if buffer.access == "read"
    // A tile's loads are many, and with a branch in each, SwiftShader compiles for minutes.
    return select({{ buffer.element }}(), {{ name }}[select(0u, index, inside)], inside);
  # else
    // Another thread may be writing element 0.
    if inside { return {{ name }}[index]; }
    return {{ buffer.element }}();
  # endif
}

fn load_{{ name }}(at: Matrix, row: u32, column: u32) -> vec4f {
    let index = at.start + row * at.stride + column;
  # if buffer.element == "vec4f"
    return {{ name }}_or_zero(index / 4u, (row < at.rows) & (column < at.columns));
  # else
    return vec4f(
    # for i in range(4)
        {{ name }}_or_zero(index + {{ i }}u, (row < at.rows) & (column + {{ i }}u < at.columns)),
    # endfor
    );
  # endif
}

  # if buffer.access == "read_write"
fn store_{{ name }}(at: Matrix, row: u32, column: u32, quad: vec4f) {
    let index = at.start + row * at.stride + column;
    # if buffer.element == "vec4f"
    if row < at.rows && column < at.columns { {{ name }}[index / 4u] = quad; }
    # else
      # for i in range(4)
    if row < at.rows && column + {{ i }}u < at.columns { {{ name }}[index + {{ i }}u] = quad.{{ "xyzw"[i] }}; }
      # endfor
    # endif
}
  # endif
# endif
# endfor

# if subgroups
var<private> subgroup: u32;
var<private> subgroup_size: u32;

// Threads are numbered subgroup by subgroup, which `local_invocation_index` does not promise.
@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(subgroup_id) id: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    subgroup = id;
    subgroup_size = size;
    run(params.first_group + group.x, id * size + lane);
}
# else
@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    run(params.first_group + group.x, thread);
}
# endif
