#include "write/exporter.h"

const struct exporter *const exporters[] = {
    &wpl_exporter,
    &summary_exporter,
    NULL,
};
