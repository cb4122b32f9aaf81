if(WARPLINE_SANITIZE)
  return()
endif()
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})
add_library(bare-cupti MODULE bare_cupti.c ${PROJECT_SOURCE_DIR}/src/nvidia/cupti_search.c)
target_include_directories(bare-cupti PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(bare-cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bench")

# It needs NVIDIA's NVTX headers, which scripts/test and scripts/bench install from PyPI.
file(GLOB nvtx_headers "${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/nvtx/include")
if(nvtx_headers)
  add_executable(event-cost event_cost.c)
  target_include_directories(event-cost SYSTEM PRIVATE ${nvtx_headers})
endif()
