#include "read/reader.h"

const struct reader *const readers[] = {
    &wpl_reader,
    &nsys_sqlite_reader,
    &chrome_reader,
    &nsys_report_reader,
#ifndef WARPLINE_NO_RECORDING
    &session_reader,
#endif
    NULL,
};
