warpline_find_library(XXHASH_LIBRARY xxhash libxxhash-dev)
warpline_layer(remote warpline_base ${XXHASH_LIBRARY})
