if(NOT WARPLINE_SANITIZE)
  add_executable(refusing refusing.c)
endif()
