#include "wpl/writer.h"
#include "write/exporter.h"

static struct error *write_wpl(struct trace *trace, const struct output_file *file)
{
    return wpl_write(file->descriptor, trace);
}

static struct error *stream_wpl(struct trace_input input, struct trace *trace,
                                const struct output_file *file)
{
    struct wpl_writer *writer;
    TRY(wpl_writer_create(file->descriptor, trace, &writer));
    struct error *err = input.read(input.context, trace);
    if (!err)
        err = wpl_writer_finish(writer);
    wpl_writer_destroy(writer);
    return err;
}

const struct exporter wpl_exporter = {
    .type = "wpl",
    .extension = ".wpl",
    .about = "warpline's own format: the smallest, and the quickest to read",
    .takes_summaries = true,
    .write = write_wpl,
    .stream = stream_wpl,
};
