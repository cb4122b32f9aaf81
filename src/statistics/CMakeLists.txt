warpline_layer(statistics warpline_model m)
# Times come from files. Absurd ones may give absurd figures, but never undefined behaviour.
target_compile_options(warpline_statistics PRIVATE -fwrapv)
