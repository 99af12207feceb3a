## Follows a user's WGSL, and makes a module of it. `src/engine/ops/custom/function.rs` says what it
## offers. Its other names end in an underscore, to leave the plain ones to the user.
# set reads = buffers[1:]
const THREADS = {{ threads }}u;

struct Params_ {
    // The `Header` of `module.wgsl`.
    @size(16) first_group: u32,
    {{ param_fields }}
    // The rows and columns of each tensor that is read.
    @align(16) sizes: array<vec4u, {{ reads | length }}>,
}
@group(0) @binding(0) var<uniform> params_: Params_;

# for array in buffers | unique(attribute="array")
@group(1) @binding({{ loop.index0 }}) var<storage, {{ array.access }}> {{ array.array }}_: array<f32>;
# endfor

# for tensor in reads
fn {{ tensor.name }}_rows() -> u32 { return params_.sizes[{{ loop.index0 }}].x; }
fn {{ tensor.name }}_columns() -> u32 { return params_.sizes[{{ loop.index0 }}].y; }
fn {{ tensor.name }}(row_: u32, column_: u32) -> f32 {
    let size_ = params_.sizes[{{ loop.index0 }}];
    let inside_ = row_ < size_.x && column_ < size_.y;
    return select(0.0, {{ tensor.array }}_[select(0u, row_ * size_.y + column_, inside_)], inside_);
}
# endfor

# if _by_row
var<private> own_row_: u32;
var<private> own_thread_: u32;
var<workgroup> values_: array<f32, THREADS>;

fn put(column: u32, value: f32) {
    if column < params_.columns {
        buffer0_[own_row_ * params_.columns + column] = value;
    }
}

  # for name, combined in [["row_sum", "a + b"], ["row_max", "max(a, b)"]]
fn {{ name }}(value: f32) -> f32 {
    values_[own_thread_] = value;
    for (var gap = THREADS / 2u; gap > 0u; gap /= 2u) {
        workgroupBarrier();
        if own_thread_ < gap {
            let a = values_[own_thread_];
            let b = values_[own_thread_ + gap];
            values_[own_thread_] = {{ combined }};
        }
    }
    return workgroupUniformLoad(&values_[0]);
}
  # endfor
# endif

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) workgroup: vec3u, @builtin(local_invocation_index) thread: u32) {
    let group = params_.first_group + workgroup.x;
# if _by_row
    own_row_ = group;
    own_thread_ = thread;
    for (var column = thread; column < params_.columns; column += THREADS) {
        put(column, 0.0);
    }
    storageBarrier();
    each_row(group, thread);
# else
    let index = group * THREADS + thread;
    if index < params_.rows * params_.columns {
        buffer0_[index] = element(index / params_.columns, index % params_.columns);
    }
# endif
}
