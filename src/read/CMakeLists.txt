warpline_find_library(ZLIB_LIBRARY z zlib1g-dev)
warpline_layer(read warpline_wpl ${ZLIB_LIBRARY})
