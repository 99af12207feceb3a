## What the kernels of one dispatch share: their buffers, their workgroup memory and the entry point,
## which gives each its run of the workgroups. Lines that start with `#` and text in double braces
## are MiniJinja.
# if halves
enable f16;
# endif
# if cooperates
enable wgpu_cooperative_matrix;
# endif

const THREADS = {{ threads }}u;
const LOWEST = -0x1.fffffep+127f;

// Every kernel's `params` start with this.
struct Header {
    // A long grid is cut into several dispatches; this one starts here.
    first_group: u32,
    groups: u32,
    // WGSL has no constant for it, and fast maths would remove one.
    @size(8) nan: f32,
}

struct AllParams {
# for suffix in suffixes
    @align(16) params{{ suffix }}: Params{{ suffix }},
# endfor
}
@group(0) @binding(0) var<uniform> all_params: AllParams;

# for declaration in structs
{{ declaration }}
# endfor

# for buffer in buffers
@group(1) @binding({{ loop.index0 }})
var<storage, {{ buffer.access }}> buffer{{ loop.index0 }}: array<{{ buffer.element }}>;
# endfor

# if table
// This step's indices and labels. `params` says where a kernel's own begin.
@group(2) @binding(0) var<storage, read> table: array<u32>;
# endif

# for array in memory
var<workgroup> {{ array.name }}: array<{{ array.element }}, {{ array.len }}>;
# endfor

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

// Whether the magnitude is below 2¹²⁷. Fast maths removes any test for NaN or infinity as such.
fn is_finite(x: f32) -> bool {
    return (bitcast<u32>(x) & 0x7fffffffu) < 0x7f000000u;
}

// exp(x) for x <= 0, without trusting the driver far below that.
fn decay(x: vec4f) -> vec4f {
    return select(exp(x), vec4f(), x < vec4f(-87.0));
}

# if halves
// What f16 cannot hold becomes NaN. Some chips would round it to 65,504, and hide the overflow.
fn narrow(quad: vec4f) -> vec4h {
    return vec4h(select(quad, vec4f(all_params.params.header.nan), abs(quad) > vec4f(65504.0)));
}
# endif

# if subgroups
var<private> subgroup: u32;
// 1 if the threads do not fill their subgroups, which wgpu never asks of a driver.
var<private> subgroup_size: u32;
# endif

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(local_invocation_index) index: u32,
# if subgroups
    @builtin(num_subgroups) count: u32,
    @builtin(subgroup_id) id: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) lane: u32,
# endif
) {
# if subgroups
    // Threads are numbered subgroup by subgroup, which `local_invocation_index` does not promise.
    let are_full = count * size == THREADS;
    let thread = select(index, id * size + lane, are_full);
    subgroup = id;
    subgroup_size = select(1u, size, are_full);
# else
    let thread = index;
# endif
    let group = all_params.params.header.first_group + workgroup.x;
# for suffix in suffixes[1:]
    let start{{ suffix }} = {{ "start" ~ suffixes[loop.index0] ~ " + " if not loop.first }}all_params.params{{ suffixes[loop.index0] }}.header.groups;
# endfor
# for suffix in suffixes[1:] | reverse
    if group >= start{{ suffix }} { run{{ suffix }}(group - start{{ suffix }}, thread); } else
# endfor
    { run(group, thread); }
}
