// Reductions over each run of LANES threads. All of them get the same result, and every thread of
// the workgroup must call.
const LANES = {{ lanes }}u;

fn add(a: vec4f, b: vec4f) -> vec4f {
    return a + b;
}

# for name, combine in [["sum_lanes", "add"], ["max_lanes", "max"]]
fn {{ name }}(own: vec4f, thread: u32) -> vec4f {
    var value = own;
  # if subgroups
    if LANES <= subgroup_size {
    # for distance in [1, 2, 4, 8, 16, 32, 64] if distance < lanes
        value = {{ combine }}(value, subgroupShuffleXor(value, {{ distance }}u));
    # endfor
        return value;
    }
  # endif
    // Through memory, up to eight values a round, which needs few barriers.
  # for stride in [1, 8, 64] if stride < lanes
    # set count = [8, lanes // stride] | min
    {
        workgroupBarrier();
        lane_values[thread] = value;
        workgroupBarrier();
        let first = thread & ~{{ (count - 1) * stride }}u;
        value = lane_values[first];
    # for i in range(1, count)
        value = {{ combine }}(value, lane_values[first + {{ i * stride }}u]);
    # endfor
    }
  # endfor
    return value;
}
# endfor
