// One end of a connection. It carries frames, and for each channel, the bytes between a local
// descriptor and its twin. No channel can block another: each has a window of its own.
#pragma once
#include "base/array.h"
#include "base/deadline.h"
#include "base/text.h"
#include "remote/protocol.h"

#include <poll.h>

struct channel {
    int source; // -1 for none. The link closes both.
    int sink;
    bool follows;    // The source is a file that still grows.
    bool is_closing; // The twin's source has ended.
    bool is_shared;  // The sink is the user's, so it may block.
    uint64_t unacknowledged;
    uint64_t delivered;
    struct text pending;
    size_t pending_start;
};

struct link {
    int input;
    int output;
    bool is_lost;
    int64_t heard_ns;
    struct text received;
    struct text unsent;
    struct channel channels[CHANNEL_COUNT];
    // Gets the frames that are not the link's own. Without a sink, also a channel's data and end.
    void (*handle)(void *context, struct frame_head head, struct str body);
    void *context;
};

// Takes over the two descriptors.
void link_init(struct link *link, int input, int output);
void link_deinit(struct link *link);
void link_send(struct link *link, enum frame_type type, int channel, const void *body, size_t size);
void link_send_number(struct link *link, enum frame_type type, int channel, int64_t number);
int64_t frame_number(struct str body);
// Takes over the descriptors, either of which may be -1.
void link_join(struct link *link, int channel, int source, int sink);
bool link_is_unused(const struct link *link, int channel);
// Moves what it can, waiting up to `wait_ms` for something to happen here or in `others`.
void link_pump(struct link *link, struct pollfd *others, size_t other_count, int wait_ms);

// Neither end of the pipe survives exec. Returns whether it was made.
bool make_pipe(int ends[2]);
void stop_blocking(int descriptor);
// The hash of a whole file. Returns false if it cannot be read.
bool describe_file(int descriptor, struct offer *offer);
