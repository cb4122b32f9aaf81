warpline_find_library(ZSTD_LIBRARY zstd libzstd-dev)
warpline_find_library(XXHASH_LIBRARY xxhash libxxhash-dev)
warpline_layer(wpl warpline_trace ${ZSTD_LIBRARY} ${XXHASH_LIBRARY})
