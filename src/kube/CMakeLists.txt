# pod/ is part of warpline itself. admission/ is for warpline-kube alone.
file(GLOB sources CONFIGURE_DEPENDS pod/*.c)
add_library(warpline_kube STATIC ${sources})
warpline_source_options(warpline_kube)
target_link_libraries(warpline_kube PUBLIC warpline_session)

set(libraries)
foreach(pair event_openssl:libevent-dev event_extra:libevent-dev event_core:libevent-dev
    ssl:libssl-dev crypto:libssl-dev jansson:libjansson-dev yaml:libyaml-dev pcre2-8:libpcre2-dev)
  string(REPLACE ":" ";" pair ${pair})
  list(GET pair 0 name)
  warpline_find_library(${name}_LIBRARY ${pair})
  list(APPEND libraries ${${name}_LIBRARY})
endforeach()
file(GLOB sources CONFIGURE_DEPENDS admission/*.c)
add_library(warpline_admission STATIC ${sources})
warpline_source_options(warpline_admission)
target_link_libraries(warpline_admission PUBLIC warpline_base ${libraries} ${CMAKE_DL_LIBS})
