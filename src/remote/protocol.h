// What the two ends of `warpline remote` say to each other. Everything travels as frames on the
// standard input and output of one ssh or kubectl. Numbers are little-endian, as both ends are.
#pragma once
#include <stdint.h>

// Marks the lines of the far side's shell and server among those of login scripts.
#define GREETING "warpline-far-side "
#define PROTOCOL_VERSION "1"
// At the start of a word: the run's own folder for outputs, or the one that outlasts runs.
#define RUN_FOLDER_MARK "\001"
#define LASTING_FOLDER_MARK "\002"

struct frame_head {
    uint32_t size;
    uint16_t type;
    uint16_t channel;
};

enum frame_type {
    // Either way, for a channel.
    FRAME_DATA,
    FRAME_ACK, // A uint64_t: so many bytes have been passed on.
    FRAME_CLOSE,
    // To the far side.
    FRAME_RUN,    // struct run_request, then words that each end in NUL.
    FRAME_RESUME, // struct run_request
    FRAME_SIGNAL, // An int64_t, as Linux numbers them.
    FRAME_OPEN,   // An int64_t: join the channel to this port of the far side's loopback.
    FRAME_WANT,   // An int64_t: send the offered file from this offset; -1 to leave it.
    FRAME_TAKEN,
    FRAME_ASK_TIME,
    // From it.
    FRAME_ALIVE,
    FRAME_TIME,    // An int64_t: its wall clock.
    FRAME_STARTED, // The run's folder.
    FRAME_ENDED,   // An int64_t: the exit status, or minus the signal.
    FRAME_OFFER,   // struct offer, then the file's name.
    FRAME_DONE,
    FRAME_FAILED, // Why.
};

enum channel_number {
    CHANNEL_INPUT,
    CHANNEL_OUTPUT,
    CHANNEL_ERRORS,
    CHANNEL_FILE,
    FIRST_TUNNEL,
    CHANNEL_COUNT = 256
};

enum run_flag {
    RUN_DETACHED = 1,     // It outlives the link, and writes to files.
    RUN_UNWATCHED = 2,    // Nobody waits for it.
    RUN_PRINTS_PATHS = 4, // Lines of its output that name traces are offered instead.
};

struct run_request {
    char id[24]; // Letters and digits. Empty to resume every run that has ended.
    uint64_t flags;
    uint64_t received[2]; // Of a detached run's output and errors.
};

struct offer {
    uint64_t size;
    uint64_t hash;
};
