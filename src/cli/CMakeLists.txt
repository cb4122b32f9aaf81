file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(warpline ${sources})
warpline_source_options(warpline)
set_target_properties(warpline PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
target_link_options(warpline PRIVATE $<IF:$<PLATFORM_ID:Darwin>,-Wl$<COMMA>-dead_strip,-Wl$<COMMA>--gc-sections>)

foreach(layer base trace wpl read analyze write sample session doctor view kube remote)
  target_link_libraries(warpline PRIVATE $<TARGET_NAME_IF_EXISTS:warpline_${layer}>)
endforeach()
