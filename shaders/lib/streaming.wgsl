## Attention's two kinds of product, for the rows at `top` and the other side's rows at `side`. The
## other side passes through the right slab, while its next slab is already on its way. `then` fetches
## the first slab of the product that follows. Without `prefetches`, which costs registers, each slab is
## fetched when it is due.
##
## Left slab 0 is for whatever passes through. `resident` gives the first slab of each own buffer that
## stays for all turns; the host decides which have room.

## The variables for the slab that is on its way, and the one that a buffer takes.
# macro declare_next()
  # for quad in ["vec4f", "vec4h"] if quad == "vec4f" or fragment
    var next_{{ quad }}: array<{{ quad }}, {{ columns * depth // 4 // threads }}>;
  # endfor
# endmacro

# macro next(other)
next_{{ "vec4h" if other.element == "vec4h" else "vec4f" }}
# endmacro

# macro make_resident(own)
  # if own.name in resident
    for (var start = 0u; start < {{ own.name }}_at.columns; start += DEPTH) {
        let fetched = {{ fetch("left", own, "top", "start") }};
        {{ stash("left", own, "top", "start", "fetched", resident[own.name] ~ "u + start / DEPTH") }}
    }
  # endif
# endmacro

# macro fetch_for_dots(other, side="side", start="0u")
    {{ next(other) }} = {{ fetch("right_t", other, side, start) }};
# endmacro

# macro fetch_for_mix(other, start="0u", chunk=0)
    {{ next(other) }} = {{ fetch("right", other, "side + " ~ start, chunk * columns ~ "u") }};
# endmacro

# macro prefetch(goes_on, next_slab, then)
  # if prefetches
    if {{ goes_on }} { {{ next_slab }} } else { {{ then }} }
  # endif
# endmacro

## Declares `sums`: the dot products of the own rows with the other rows.
# macro dots(sums, own, other, then)
  # set stays = own.name in resident
  # set width = own.name ~ "_at.columns"
    var {{ sums }} = Sums();
    {{ begin(sums) }}
    for (var start = 0u; start < {{ width }}; start += DEPTH) {
  # if not stays
        let fetched = {{ fetch("left", own, "top", "start") }};
  # endif
        {{ fetch_for_dots(other, "side", "start") if not prefetches }}
        workgroupBarrier();
        {{ stash("left", own, "top", "start", "fetched") if not stays }}
        {{ stash("right_t", other, "side", "start", next(other)) }}
        workgroupBarrier();
        {{ prefetch("start + DEPTH < " ~ width, fetch_for_dots(other, "side", "start + DEPTH"), then) }}
        {{ multiply(sums, "left", "right_t", width ~ " - start", resident[own.name] ~ "u + start / DEPTH" if stays else "0u") }}
    }
    {{ end(sums) }}
# endmacro

## The sums of each chunk of the columns += the tile `weights` · the other rows.
# macro mix(sums, weights, other, chunks, then)
  # set live = "min(" ~ other.name ~ "_at.rows - side, COLUMNS)"
    for (var start = 0u; start < {{ live }}; start += DEPTH) {
  # for chunk in chunks
        {{ fetch_for_mix(other, "start", chunk) if not prefetches }}
        workgroupBarrier();
    # for block in range(column_blocks) if chunk == chunks[0]
        if sum_column(thread, {{ 4 * block }}u) - start < DEPTH {
      # for i in range(4)
            put_left(0u, sum_row(thread, {{ i }}u), sum_column(thread, 0u) % DEPTH, factors({{ weights }}[{{ 4 * block + i }}]));
      # endfor
        }
    # endfor
        {{ stash("right", other, "side + start", chunk * columns ~ "u", next(other)) }}
        workgroupBarrier();
    # if loop.last
        {{ prefetch("start + DEPTH < " ~ live, fetch_for_mix(other, "start + DEPTH", chunks[0]), then) }}
    # elif prefetches
        {{ fetch_for_mix(other, "start", chunk + 1) }}
        {{ pin("right", next(other)) }}
    # endif
        {{ multiply(sums ~ chunk, "left", "right", live ~ " - start") }}
  # endfor
    }
# endmacro
