#include "analyze/facts/parts.h"
#include "base/intervals.h"

static struct device_time measure_device(const struct item *work, size_t count, int64_t device)
{
    struct coverage compute = {0}, communication = {0}, kernels = {0}, all = {0};
    for (const struct item *item = work; item < work + count; item++) {
        coverage_add(&all, item->start, item->end);
        if (item->role == ROLE_COPY)
            continue;
        coverage_add(&kernels, item->start, item->end);
        coverage_add(item->role == ROLE_COMMUNICATION ? &communication : &compute, item->start,
                     item->end);
    }
    return (struct device_time){
        .start = work->start,
        .duration = all.end - work->start,
        .device = device,
        .compute = compute.length,
        .communication = communication.length,
        .overlap = compute.length + communication.length - kernels.length,
        .copy = all.length - kernels.length,
    };
}

struct error *measure_devices(const struct model *model, struct facts *facts)
{
    for (size_t i = 0; i < model->work.lanes.count; i++) {
        struct lane lane = model->work.lanes.items[i];
        TRY(ARRAY_PUSH(&facts->devices, measure_device(model->work.items + lane.first,
                                                       lane.end - lane.first, lane.id)));
    }
    return NULL;
}
