add_executable(cuda-workload driver.c workload.c)
target_link_libraries(cuda-workload PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
