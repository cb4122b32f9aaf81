warpline_layer(trace warpline_base)
