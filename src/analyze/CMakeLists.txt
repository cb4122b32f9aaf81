warpline_layer(analyze warpline_statistics)
# Times come from files. Absurd ones may give absurd figures, but never undefined behaviour.
target_compile_options(warpline_analyze PRIVATE -fwrapv)
