#include "write/exporter.h"

const struct exporter *const exporters[] = {
    &wpl_exporter, &summary_exporter, &sqlite_exporter, &perfetto_exporter, &pprof_exporter, NULL,
};
