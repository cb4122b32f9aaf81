# Turns the folder VIEWER into the C file OUTPUT, which holds the page before and after its data.
# The modules are joined into one by dropping their imports and exports, so their top-level names
# must differ, and only main.js, which comes last, may use another module while it loads.

cmake_minimum_required(VERSION 3.18)

file(GLOB_RECURSE modules "${VIEWER}/*.js")
list(REMOVE_ITEM modules "${VIEWER}/main.js")
set(SCRIPT "")
foreach(module IN LISTS modules ITEMS "${VIEWER}/main.js")
  file(READ "${module}" code)
  string(REGEX REPLACE "\nimport [^;]*;" "" code "\n${code}")
  string(REPLACE "\nexport " "\n" code "${code}")
  string(APPEND SCRIPT "${code}")
endforeach()

file(GLOB sheets "${VIEWER}/styles/*.css")
set(STYLE "")
foreach(sheet IN LISTS sheets)
  file(READ "${sheet}" rules)
  string(APPEND STYLE "${rules}")
endforeach()

file(READ "${VIEWER}/page.html" page)
string(REPLACE "@STYLE@" "${STYLE}" page "${page}")
string(REPLACE "@SCRIPT@" "${SCRIPT}" page "${page}")
string(FIND "${page}" "@DATA@" split)
string(SUBSTRING "${page}" 0 ${split} head)
math(EXPR split "${split} + 6")
string(SUBSTRING "${page}" ${split} -1 tail)

file(WRITE "${OUTPUT}" "")
foreach(part head tail)
  string(HEX "${${part}}" bytes)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  file(APPEND "${OUTPUT}" "const char viewer_${part}[] = \"${bytes}\";\n")
endforeach()
