#include "base/parse.h"
#include "cli/message.h"
#include "cli/reading/commands.h"
#include "cli/reading/input.h"
#include "read/source.h"
#include "view/server.h"
#include "write/page/page.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

// The timeline needs far less than the analysis does. So the input is read twice where it can be:
// straight into the tracks for a quick first picture, and again behind the scenes.
struct viewing {
    struct input input;
    const char *step_name;
    bool reads_twice;
    struct trace trace;
    struct tracks tracks;
    struct overlay overlay;
    bool has_overlay;
    struct server *server;
};

static void viewing_deinit(struct viewing *viewing)
{
    server_destroy(viewing->server);
    overlay_deinit(&viewing->overlay);
    tracks_deinit(&viewing->tracks);
    trace_deinit(&viewing->trace);
    input_deinit(&viewing->input);
}

// With a NULL `out`, it only makes the overlay.
static struct error *analyze(void *context, struct text *out)
{
    struct viewing *viewing = context;
    CLEANUP(trace_deinit) struct trace again = {0};
    if (viewing->reads_twice) {
        struct selection selection = {0};
        page_select_analysis(&selection);
        overlay_select(&selection);
        viewing->input.is_silent = true;
        TRY(input_load(&viewing->input, selection, &again));
    }
    const struct trace *trace = viewing->reads_twice ? &again : &viewing->trace;
    CLEANUP(analysed_trace_deinit) struct analysed_trace all = {0};
    TRY(page_analysis_init(&all, trace, viewing->step_name));
    if (out)
        TRY(put_analysis(&(struct json){.out = out, .is_compact = true}, NULL, &all));
    if (viewing->has_overlay)
        return NULL;
    viewing->has_overlay = true;
    return overlay_init(&viewing->overlay, &all);
}

static bool can_read_twice(const struct input *input)
{
    for (size_t i = 0; i < input->path_count; i++) {
        if (path_is_pipe(input->paths[i]))
            return false;
    }
    return true;
}

static struct error *load(struct viewing *viewing)
{
    struct selection selection = {0};
    tracks_select(&selection);
    // A filter needs all the events before it can judge any.
    viewing->reads_twice =
        filter_is_empty(&viewing->input.filter) && can_read_twice(&viewing->input);
    if (viewing->reads_twice) {
        TRY(trace_init(&viewing->trace, &selection));
        tracks_init(&viewing->tracks, &viewing->trace);
        viewing->trace.sink = (struct batch_sink){tracks_add_batch, &viewing->tracks};
        TRY(input_read(&viewing->input, &viewing->trace));
    } else {
        page_select_analysis(&selection);
        overlay_select(&selection);
        TRY(input_load(&viewing->input, selection, &viewing->trace));
        tracks_init(&viewing->tracks, &viewing->trace);
    }
    TRY(tracks_finish(&viewing->tracks));
    if (viewing->tracks.list.count > 0)
        return NULL;
    // Python's samples may be all that there is to draw.
    TRY(analyze(viewing, NULL));
    return tracks_add_overlay(&viewing->tracks, &viewing->overlay);
}

// The server holds nothing that needs saving, and must not wait for its analysis to end.
static void leave(int signal_number)
{
    (void)signal_number;
    _exit(EXIT_SUCCESS);
}

static struct error *view(const struct arguments *arguments)
{
    int64_t port = 0;
    if (arguments_value(arguments, "port"))
        TRY(error_wrap(
            parse_integer(str_from(arguments_value(arguments, "port")), 0, UINT16_MAX, &port),
            "--port"));
    CLEANUP(viewing_deinit)
    struct viewing viewing = {.step_name = arguments_value(arguments, "step-range")};
    TRY(input_from_arguments(arguments, &viewing.input));
    TRY(server_create((uint16_t)port, &viewing.server));
    TRY(load(&viewing));
    CLEANUP(text_deinit) struct text title = {0};
    append_input_title(&title, &viewing.input);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, leave);
    signal(SIGTERM, leave);
    say("open this address in a browser; Ctrl-C ends the server");
    puts(server_url(viewing.server));
    fflush(stdout);
    return server_run(viewing.server, &(struct served_trace){.tracks = &viewing.tracks,
                                                             .overlay = &viewing.overlay,
                                                             .title = text_str(&title),
                                                             .analyze = analyze,
                                                             .context = &viewing,
                                                             .say = say});
}

static int run_view(const struct arguments *arguments)
{
    return say_error(view(arguments));
}

static const struct flag view_flags[] = {
    {.name = "port",
     .value = VALUE_REQUIRED,
     .placeholder = "N",
     .about = "The port on 127.0.0.1; by default, any free one"},
    {0},
};

const struct command view_command = {
    .name = "view",
    .operands = "TRACE...",
    .about = "Serve the report on this machine, at full detail for a trace of any size",
    .flags = {view_flags, step_flags, filter_flags},
    .run = run_view,
};
