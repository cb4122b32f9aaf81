# What `cmake --install` and the wheel hold: bin/warpline, and the rest in lib/warpline/.
set(programs bin)
set(libraries lib/warpline)
set(licences share/doc/warpline)
if(SKBUILD)
  set(programs "${SKBUILD_SCRIPTS_DIR}")
  set(libraries "${SKBUILD_DATA_DIR}/lib/warpline")
  set(licences "${SKBUILD_METADATA_DIR}/licenses")
endif()

get_directory_property(folders SUBDIRECTORIES)
list(FILTER folders INCLUDE REGEX "/src/[^/]+$")
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type MATCHES "^(MODULE|SHARED)_LIBRARY$")
      install(TARGETS ${target} DESTINATION "${libraries}")
    elseif(type STREQUAL "EXECUTABLE" AND target MATCHES "^warpline")
      install(TARGETS ${target} DESTINATION "${programs}")
    endif()
  endforeach()
endforeach()
install(FILES src/agent/pytorch/sitecustomize.py src/agent/pytorch/_warpline_pytorch.py
  src/agent/pytorch/_warpline_frameworks.py
  DESTINATION "${libraries}/python")
install(DIRECTORY "${PROJECT_BINARY_DIR}/lib/archives" DESTINATION "${libraries}" OPTIONAL)
if(WARPLINE_ARCHIVES)
  install(DIRECTORY "${WARPLINE_ARCHIVES}/" DESTINATION "${libraries}/archives"
    FILES_MATCHING PATTERN "linux-*.run")
endif()

if(NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD AND NOT WARPLINE_SANITIZE)
  add_custom_command(OUTPUT warpline.1 warpline.bash DEPENDS warpline
    COMMAND warpline manual > warpline.1
    COMMAND warpline completion bash > warpline.bash)
  add_custom_target(reference ALL DEPENDS warpline.1 warpline.bash)
  install(FILES "${PROJECT_BINARY_DIR}/warpline.1" DESTINATION share/man/man1)
  install(FILES "${PROJECT_BINARY_DIR}/warpline.bash" RENAME warpline
    DESTINATION share/bash-completion/completions)
  install(FILES README.md LICENSE DESTINATION "${licences}")
  install(DIRECTORY docs DESTINATION "${licences}")
endif()

# The notices of the libraries that are linked in, and the licence texts that they point to.
get_property(packages GLOBAL PROPERTY WARPLINE_LINKED_PACKAGES)
list(REMOVE_DUPLICATES packages)
foreach(package IN LISTS packages)
  if(EXISTS "/usr/share/doc/${package}/copyright")
    get_filename_component(notice "/usr/share/doc/${package}/copyright" REALPATH)
    install(FILES "${notice}" DESTINATION "${licences}/third-party" RENAME "${package}.txt")
  endif()
endforeach()
foreach(text GPL-2 LGPL-2 LGPL-2.1)
  install(FILES "/usr/share/common-licenses/${text}" DESTINATION "${licences}/third-party" OPTIONAL)
endforeach()
