# The agent runs inside the job, so it is never built with sanitizers.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  return()
endif()
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(warpline-agent MODULE ${sources} ../nvidia/cupti_search.c)
warpline_source_options(warpline-agent)
set_target_properties(warpline-agent PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
target_compile_options(warpline-agent PRIVATE -U_FORTIFY_SOURCE -fno-plt)
# TLS descriptors are the fastest thread-local storage that cannot make dlopen() fail. Before
# glibc 2.40 their slow path overwrites vector registers, so the agent uses none.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  target_compile_options(warpline-agent PRIVATE -mtls-dialect=gnu2 -mgeneral-regs-only)
endif()
# nodelete: its functions stay in use after dlclose(). now: a missing symbol fails the load.
target_link_options(warpline-agent PRIVATE -Wl,-z,nodelete -Wl,-z,now -Wl,-z,defs -Wl,--gc-sections)
target_link_libraries(warpline-agent PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
