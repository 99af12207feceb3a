// For kernels with a thread to each quad of a matrix of `params.columns` columns.

struct Place {
    row: u32,
    column: u32,
}

fn place_of(quad: u32) -> Place {
    let across = (params.columns + 3u) / 4u;
    return Place(quad / across, quad % across * 4u);
}
