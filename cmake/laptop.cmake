# A warpline with only the reading and remote commands, which need no more than POSIX.
add_compile_definitions(WARPLINE_NO_RECORDING)

# A Mac's compiler does not look where its package managers put headers.
foreach(header zstd.h xxhash.h event2/http.h libiberty/demangle.h)
  string(MAKE_C_IDENTIFIER "FOLDER_OF_${header}" variable)
  find_path(${variable} ${header} REQUIRED)
  include_directories(SYSTEM "${${variable}}")
endforeach()

foreach(layer base trace wpl read model statistics analyze write view remote cli)
  add_subdirectory(src/${layer})
endforeach()
