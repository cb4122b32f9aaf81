# Fake CUDA jobs and the stand-in libraries under them. None of this ships.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# A folder of their own keeps the stand-ins off every library search path.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/standin)
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})

foreach(major 12 13)
  add_library(standin-cupti${major} SHARED
    cupti/activity.c cupti/buffers.c cupti/call_records.c cupti/callbacks.c cupti/rules.c
    cupti/unmodelled.c)
  target_compile_definitions(standin-cupti${major} PRIVATE STANDIN_MAJOR=${major})
  set_target_properties(standin-cupti${major} PROPERTIES OUTPUT_NAME cupti SUFFIX .so.${major})
endforeach()

add_library(fake-job STATIC job/driver.c job/gpu.c job/nvtx.c job/util.c job/work.c)
add_dependencies(fake-job standin-cupti12 standin-cupti13)

add_executable(cupti-replay replay/clock.c replay/main.c replay/schedule.c replay/tape.c)
target_link_libraries(cupti-replay PRIVATE fake-job)
target_link_options(cupti-replay PRIVATE -rdynamic) # The agent must see its clock_gettime.

add_executable(cuda-sim sim/cuda.c sim/cupti.c sim/main.c sim/nvtx.c sim/process.c sim/threads.c)
target_link_libraries(cuda-sim PRIVATE fake-job)

add_library(standin-cuda SHARED
  libcuda/cublas.c libcuda/cudnn.c libcuda/device.c libcuda/driver_api.c libcuda/graphs.c
  libcuda/memory.c libcuda/nccl.c libcuda/runtime_api.c libcuda/settings.c)
# It uses CUPTI through dlsym, and its own functions even where NVIDIA's were loaded first.
target_link_options(standin-cuda PRIVATE LINKER:--no-as-needed LINKER:-Bsymbolic-functions)
target_link_libraries(standin-cuda PRIVATE fake-job standin-cupti13)
set_target_properties(standin-cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1)

add_library(standin-preload MODULE libcuda/preload.c)
target_link_options(standin-preload PRIVATE LINKER:--no-as-needed)
target_link_libraries(standin-preload PRIVATE standin-cuda)
configure_file(on-standin.sh ${CMAKE_BINARY_DIR}/tests/on-standin COPYONLY)

# The tape recorder decodes with NVIDIA's own headers, which scripts/test installs from PyPI.
file(GLOB cuda_headers "${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/cu13/include")
if(cuda_headers AND NOT WARPLINE_SANITIZE)
  add_library(tape-recorder MODULE recorder/cuda.c recorder/nvtx.c recorder/tape_file.c)
  target_include_directories(tape-recorder SYSTEM PRIVATE ${cuda_headers})
  target_link_options(tape-recorder PRIVATE -Wl,-z,nodelete)
  set_target_properties(tape-recorder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests)
endif()
