warpline_find_library(ZLIB_LIBRARY z zlib1g-dev)
warpline_find_library(SQLITE_LIBRARY sqlite3 libsqlite3-dev)
warpline_layer(read warpline_wpl ${ZLIB_LIBRARY} ${SQLITE_LIBRARY} m ${CMAKE_DL_LIBS})
