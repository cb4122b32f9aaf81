warpline_layer(nvidia ${CMAKE_DL_LIBS})
