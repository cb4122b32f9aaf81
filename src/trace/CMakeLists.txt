warpline_find_library(IBERTY_LIBRARY iberty libiberty-dev)
warpline_layer(trace warpline_base ${IBERTY_LIBRARY} m)
