# Each *_test.c is a program. test_unit.py runs them, built with ASan and UBSan.
file(GLOB tests CONFIGURE_DEPENDS *_test.c)
get_target_property(layers warpline LINK_LIBRARIES)
foreach(source IN LISTS tests)
  get_filename_component(name "${source}" NAME_WE)
  add_executable(${name} "${source}" check.c)
  target_link_libraries(${name} PRIVATE ${layers})
endforeach()
