warpline_layer(session warpline_read)
