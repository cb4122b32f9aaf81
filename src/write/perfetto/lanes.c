// The Perfetto export. Slices on one of its tracks must nest, so a row whose events overlap
// otherwise, as kernels on one stream can, is spread over several lanes and loses none.
#include "write/exporter.h"
#include "write/perfetto/packets.h"

#include <stdlib.h>

enum {
    LANES_TRIED = 32, // And one more in turn, so that time stays linear whatever overlaps.
    MAX_DEPTH = 200   // Perfetto drops slices that lie much deeper.
};

struct lane {
    uint64_t track;
    ARRAY(int64_t) open_ends;
};

struct lanes {
    struct packets *packets;
    ARRAY(struct lane) list;
    size_t turn;
};

static void end_slices_until(struct packets *packets, struct lane *lane, int64_t time)
{
    while (lane->open_ends.count && lane->open_ends.items[lane->open_ends.count - 1] <= time)
        packets_end_slice(packets, lane->track, lane->open_ends.items[--lane->open_ends.count]);
}

static void lanes_close(struct lanes *lanes)
{
    for (size_t i = 0; i < lanes->list.count; i++) {
        end_slices_until(lanes->packets, &lanes->list.items[i], INT64_MAX);
        free(lanes->list.items[i].open_ends.items);
    }
    free(lanes->list.items);
}

static bool fits(struct packets *packets, struct lane *lane, const struct slice *slice,
                 bool may_nest)
{
    end_slices_until(packets, lane, slice->start);
    size_t depth = lane->open_ends.count;
    return depth == 0 ||
           (may_nest && depth < MAX_DEPTH && slice->end <= lane->open_ends.items[depth - 1]);
}

static struct error *place(struct lanes *lanes, const struct timeline_row *row,
                           const struct slice *slice)
{
    size_t count = lanes->list.count, chosen = count;
    for (size_t i = 0; chosen == count && i < count && i <= LANES_TRIED; i++) {
        size_t tried = i < LANES_TRIED ? i : LANES_TRIED + lanes->turn++ % (count - LANES_TRIED);
        if (fits(lanes->packets, &lanes->list.items[tried], slice, row->type != ROW_STREAM))
            chosen = tried;
    }
    if (chosen == count)
        TRY(ARRAY_PUSH(&lanes->list, (struct lane){packets_add_track(lanes->packets, row, count)}));
    struct lane *lane = &lanes->list.items[chosen];
    TRY(packets_begin_slice(lanes->packets, lane->track, slice));
    return slice->end > slice->start ? ARRAY_PUSH(&lane->open_ends, slice->end) : NULL;
}

static struct error *write_perfetto(struct trace *trace, const struct output_file *file)
{
    CLEANUP(layout_deinit) struct layout layout = {0};
    TRY(layout_build(&layout, trace));
    CLEANUP(packets_deinit) struct packets packets = {file->descriptor, trace, &layout};
    TRY(packets_begin(&packets));
    // Perfetto keeps the file's order among equal times, so launches go before what they launch.
    for (int64_t type = ROW_THREAD; type <= ROW_COUNTER; type++) {
        for (size_t at = 0; at < layout.slices.count;) {
            CLEANUP(lanes_close) struct lanes lanes = {&packets};
            uint32_t row = layout.slices.items[at].row;
            for (; at < layout.slices.count && layout.slices.items[at].row == row; at++)
                if (layout.rows.items[row].type == type)
                    TRY(place(&lanes, &layout.rows.items[row], &layout.slices.items[at]));
        }
    }
    return packets_flush(&packets);
}

const struct exporter perfetto_exporter = {
    .type = "perfetto",
    .extension = ".pftrace",
    .about = "For ui.perfetto.dev, with an arrow from each launch to its kernel",
    .write = write_perfetto,
};
