#include "read/reader.h"

const struct reader *const readers[] = {
    &wpl_reader,
    NULL,
};
