add_executable(make-trace main.c described.c synthetic.c)
target_link_libraries(make-trace PRIVATE warpline_wpl)
