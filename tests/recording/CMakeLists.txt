# Jobs built with NVIDIA's own NVTX headers, which scripts/test installs from PyPI.
file(GLOB nvtx_headers "${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/nvtx/include")
if(NOT nvtx_headers OR WARPLINE_SANITIZE)
  return()
endif()
include_directories(SYSTEM ${nvtx_headers})
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

add_library(nvtx-copy MODULE nvtx_copy.c)
add_executable(nvtx-job nvtx_job.c)
