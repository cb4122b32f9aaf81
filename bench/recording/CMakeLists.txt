# It needs NVIDIA's NVTX headers, which scripts/test installs from PyPI.
file(GLOB nvtx_headers "${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/nvtx/include")
if(NOT nvtx_headers OR WARPLINE_SANITIZE)
  return()
endif()
add_executable(event-cost event_cost.c)
target_include_directories(event-cost SYSTEM PRIVATE ${nvtx_headers})
target_link_libraries(event-cost PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
